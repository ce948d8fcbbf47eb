"""The TensorBoard events of one training."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from weedbench.data.sample import Pixels
from weedbench.errors import WeedbenchError

if TYPE_CHECKING:
    from torch import nn
    from torch.utils.tensorboard import SummaryWriter

    from weedbench.models.input_geometry import InputGeometry

Pipeline = Sequence[tuple["nn.Module", "InputGeometry"]]  # the networks in training, in the order in which they run


@dataclass(frozen=True)
class TensorBoardRun:
    directory: Path
    draw_samples: Callable[[Pipeline, list[Pixels]], Pixels]  # an RGB image of a pipeline's results on some patches

    def has_events(self) -> bool:
        return any(self.directory.glob("events.out.tfevents.*"))

    @contextmanager
    def open_writer(self, completed_steps: int) -> Iterator["SummaryWriter"]:
        """Yield a writer that continues after `completed_steps`. TensorBoard discards earlier events of later steps."""
        from torch.utils.tensorboard import SummaryWriter

        try:
            self.directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise WeedbenchError(f"--tensorboard: cannot create {self.directory}: {error.strerror}") from error
        with SummaryWriter(str(self.directory), purge_step=completed_steps + 1) as writer:
            yield writer


def write_curve(writer: "SummaryWriter", curve: Iterable[Mapping[str, float]], score_name: str) -> None:
    """Write the mean loss and the validation score of each point, whose keys are the fields of `CurvePoint`."""
    for point in curve:
        writer.add_scalar("loss/mean", point["loss"], point["step"])
        writer.add_scalar(f"validation/{score_name}", point["score"], point["step"])
