"""Training budgets, counted in multiply-accumulates (MACs) and never in seconds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from weedbench.errors import WeedbenchError, create_unknown_name_error
from weedbench.task_specs import TaskSpec

if TYPE_CHECKING:
    from weedbench.training.recipe import Recipe

BUDGET_NAMES = ("quick", "standard", "long", "paper")
FORWARD_MACS = {"standard": 20e12, "long": 40e12}  # of one training; each task declares its own for `quick`
# The time of a very small network is dominated by overhead, so the step count is capped too.
MAX_STEPS = {"quick": 400, "standard": 10_000, "long": 20_000}
VALIDATION_COUNTS = {"quick": 3, "standard": 8, "long": 8, "paper": 50}


@dataclass(frozen=True)
class Budget:
    name: str = "quick"
    steps: int | None = None  # overrides the step count

    def __post_init__(self) -> None:
        if self.name not in BUDGET_NAMES:
            raise create_unknown_name_error("budget", self.name, BUDGET_NAMES)
        if self.steps is not None and self.steps < 1:
            raise WeedbenchError(f"steps must be at least 1, not {self.steps}: an untrained network is not scored")

    @property
    def label(self) -> str:
        return self.name if self.steps is None else f"{self.name}:steps={self.steps}"

    def count_steps(self, task: TaskSpec, recipe: "Recipe", macs_per_step: float, image_count: int) -> int:
        if self.steps or self.name != "paper":
            return self.divide_macs([task], macs_per_step)
        if not recipe.steps and not recipe.epochs:
            raise WeedbenchError(f"the {task.kind}'s paper_recipe sets neither steps nor epochs")
        return recipe.steps or (recipe.epochs or 0) * math.ceil(image_count / recipe.batch)

    def divide_macs(self, tasks: Sequence[TaskSpec], macs_per_step: float) -> int:
        """Return the step count of a training that has the budgets of one network of each of `tasks`."""
        if self.steps:
            return self.steps
        total_macs = sum(task.quick_macs if self.name == "quick" else FORWARD_MACS[self.name] for task in tasks)
        return max(1, min(round(total_macs / max(macs_per_step, 1)), MAX_STEPS[self.name]))

    def list_validation_steps(self, step_count: int) -> set[int]:
        count = min(VALIDATION_COUNTS[self.name], step_count)
        return {math.ceil(step_count * (index + 1) / count) for index in range(count)}
