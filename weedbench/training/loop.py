"""The training loop: schedule, validation, best checkpoint, early stopping and resume."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from weedbench.cache.store import read_checksummed, write_checksummed
from weedbench.data.sample import Pixels
from weedbench.errors import WeedbenchError
from weedbench.models.state_dict import StateDict
from weedbench.training.joint_step import JointStep
from weedbench.training.step import TrainingStep
from weedbench.training.tensorboard import TensorBoardRun, write_curve
from weedbench.utils.files import write_atomically
from weedbench.utils.hashing import create_rng, hash_file
from weedbench.utils.progress import open_progress_bar

if TYPE_CHECKING:
    from torch.utils.tensorboard import SummaryWriter

logger = logging.getLogger(__name__)

SAVE_EVERY_SECONDS = 60.0
PREFETCH_BATCH_COUNT = 4
MAX_PENDING_LOSS_COUNT = 32  # reading a loss waits for the device, so they are read in bulk
MAX_PENDING_LOSS_SECONDS = 2.0
RESUME_INDEX_NAME = ".resume"


@dataclass
class TrainingHistory:
    """The progress of a training run, as its resume checkpoint stores it."""

    steps: int = 0
    best_step: int = 0
    seconds: float = 0.0
    curve: list[dict[str, float]] = field(default_factory=list)  # step, mean training loss and validation score
    losses: list[float] = field(default_factory=list)  # since the last validation


@dataclass
class TrainingLoop:
    """Trains a network, resuming from the checkpoint in `directory` if there is a valid one.

    Attributes:
        title: The label of the progress bar and of error messages.
        step: The update rule, which holds the network and the recipe.
        load_batch: Returns the images and targets of a step index. It is called from worker threads.
        validate: Returns the validation score; higher is better.
        get_weights: Returns the network's current state dict.
        score_name: The name of the validation score.
        step_count: The length of the learning rate schedule.
        validation_steps: The steps after which the network is validated. Training ends at the last one.
        seed: The seed from which each step's torch seed is derived.
        directory: The directory of the resume checkpoints.
        tensorboard: Where to log the losses, the validation scores and the sample images.
        draw_samples: Returns the sample image of the current weights.
    """

    title: str
    step: TrainingStep | JointStep
    load_batch: Callable[[int], tuple[Tensor, Any]]
    validate: Callable[[], float]
    get_weights: Callable[[], StateDict]
    score_name: str
    step_count: int
    validation_steps: set[int]
    seed: int
    directory: Path
    tensorboard: TensorBoardRun | None = None
    draw_samples: Callable[[], Pixels] | None = None
    # The loss of each of the latest steps, followed by its `_loss_terms`, on the device.
    _pending_losses: list[Tensor] = field(default_factory=list, init=False)
    _recent_loss: float | None = field(default=None, init=False)  # the mean of the losses that were read last
    _last_read_time: float = field(default=-math.inf, init=False)
    _writer: "SummaryWriter | None" = field(default=None, init=False)

    @property
    def last_step(self) -> int:
        return max(self.validation_steps)

    @property
    def _loss_terms(self) -> dict[str, Tensor]:
        return self.step.loss_terms if isinstance(self.step, JointStep) else {}

    def run(self) -> tuple[StateDict, TrainingHistory]:
        """Train, and return the weights with the best validation score and the history."""
        best_weights, history = self._load_checkpoint()
        lacks_earlier_curve = self.tensorboard is not None and not self.tensorboard.has_events()
        with self.tensorboard.open_writer(history.steps) if self.tensorboard else nullcontext() as self._writer:
            if self._writer and lacks_earlier_curve:
                write_curve(self._writer, history.curve, self.score_name)
            return self._run_steps(best_weights, history), history

    def _run_steps(self, best_weights: StateDict, history: TrainingHistory) -> StateDict:
        last_save_time = last_step_time = time.monotonic()
        with open_progress_bar(self.title, self.last_step, history.steps) as advance:
            for images, targets in self._prefetch_batches(history.steps):
                try:
                    self._pending_losses.append(self._run_step(images, targets, history.steps))
                except Exception:
                    self._record_losses(history)  # an earlier non-finite loss may be the cause
                    raise
                history.steps += 1
                if history.steps in self.validation_steps or self._should_read_losses():
                    self._record_losses(history)
                if history.steps in self.validation_steps:
                    score = self._compute_validation_score(history.steps)
                    if all(score >= point["score"] for point in history.curve):
                        best_weights = {key: value.to("cpu", copy=True) for key, value in self.get_weights().items()}
                        history.best_step = history.steps
                    mean_loss = sum(history.losses) / len(history.losses)
                    history.curve.append({"step": history.steps, "loss": mean_loss, "score": score})
                    history.losses.clear()
                history.seconds += time.monotonic() - last_step_time
                if history.steps in self.validation_steps:
                    self._log_validation(history)
                now = last_step_time = time.monotonic()
                if self._should_stop_early(history):
                    break
                if now - last_save_time > SAVE_EVERY_SECONDS and history.steps < self.last_step:
                    self._record_losses(history)
                    self._save_checkpoint(best_weights, history)
                    last_save_time = time.monotonic()
                advance(self._format_progress(history))
        return best_weights

    def _should_read_losses(self) -> bool:
        is_overdue = time.monotonic() - self._last_read_time > MAX_PENDING_LOSS_SECONDS
        return is_overdue or len(self._pending_losses) == MAX_PENDING_LOSS_COUNT

    def _format_progress(self, history: TrainingHistory) -> str:
        parts = [] if self._recent_loss is None else [f"loss {self._recent_loss:.4g}"]
        if history.curve:
            parts.append(f"validation {self.score_name} {history.curve[-1]['score']:.3f}")
        return ", ".join(parts)

    def _log_validation(self, history: TrainingHistory) -> None:
        if self._writer:
            write_curve(self._writer, history.curve[-1:], self.score_name)
            if self.draw_samples:
                self._writer.add_image("samples", self.draw_samples(), history.steps, dataformats="HWC")
            self._writer.flush()

    def _should_stop_early(self, history: TrainingHistory) -> bool:
        if not self.step.recipe.patience:
            return False
        validations_since_best = sum(point["step"] > history.best_step for point in history.curve)
        return validations_since_best >= self.step.recipe.patience

    def _run_step(self, images: Tensor, targets: Any, index: int) -> Tensor:
        torch.manual_seed(int(create_rng("step", self.seed, index).integers(2**63)))
        for step in self.step.trained_steps if isinstance(self.step, JointStep) else [self.step]:
            learning_rate = step.recipe.lr * step.recipe.schedule(index, self.step_count)
            for optimizer in step.optimizers:
                for group in optimizer.param_groups:
                    group["lr"] = learning_rate * group.get("lr_share", 1)
        try:
            loss = self.step(images, targets, index).detach()
        except ValueError as error:
            if "more than 1 value per channel" in str(error):
                raise WeedbenchError(f"{self.title}: its batch norm needs batch=2 or more") from error
            raise
        return torch.stack([term.reshape(()) for term in (loss, *self._loss_terms.values())])

    def _record_losses(self, history: TrainingHistory) -> None:
        """Move the pending losses to `history`, and raise at the first that is not finite."""
        if not self._pending_losses:
            return
        rows = torch.stack(self._pending_losses).tolist()
        self._pending_losses.clear()
        self._last_read_time = time.monotonic()
        for step, (loss, *terms) in enumerate(rows, history.steps - len(rows) + 1):
            if not math.isfinite(loss):
                raise WeedbenchError(f"{self.title}: the loss is not finite ({loss}) at step {step}; try a lower lr=")
            history.losses.append(loss)
            if self._writer:
                for name, value in zip(["step", *self._loss_terms], [loss, *terms], strict=True):
                    self._writer.add_scalar(f"loss/{name}", value, step)
        self._recent_loss = sum(row[0] for row in rows) / len(rows)

    def _compute_validation_score(self, completed_steps: int) -> float:
        self.step.net.eval()
        with torch.no_grad():
            score = self.validate()
        self.step.net.train()
        if not math.isfinite(score):
            raise WeedbenchError(f"{self.title}: the output is not finite in validation after step {completed_steps}")
        return score

    def _prefetch_batches(self, first_index: int) -> Iterator[tuple[Tensor, Any]]:
        indices = range(first_index, self.last_step)
        worker_count = max(1, min(torch.get_num_threads() // 4, PREFETCH_BATCH_COUNT))
        with ThreadPoolExecutor(worker_count) as pool:
            futures = deque(pool.submit(self.load_batch, index) for index in indices[:PREFETCH_BATCH_COUNT])
            for index in indices:
                if index + PREFETCH_BATCH_COUNT < self.last_step:
                    futures.append(pool.submit(self.load_batch, index + PREFETCH_BATCH_COUNT))
                yield futures.popleft().result()

    def _save_checkpoint(self, best_weights: StateDict, history: TrainingHistory) -> None:
        """Alternate between two files, so that the stored checksum always refers to a complete one."""
        if self._writer:
            self._writer.flush()
        state = {
            "step": self.step.state_dict(),
            "best": best_weights,
            "history": asdict(history),
            "optimisers": {index: optimizer.state_dict() for index, optimizer in enumerate(self.step.optimizers)},
        }
        latest = read_checksummed(self.directory / RESUME_INDEX_NAME) or {}
        path = self.directory / (".state-b" if latest.get("file") == ".state-a" else ".state-a")
        with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
            torch.save(state, file)
        write_checksummed(self.directory / RESUME_INDEX_NAME, {"file": path.name, "sha256": hash_file(path)})

    def _load_checkpoint(self) -> tuple[StateDict, TrainingHistory]:
        latest = read_checksummed(self.directory / RESUME_INDEX_NAME)
        path = self.directory / latest["file"] if latest else None
        if path is None or not path.is_file() or hash_file(path) != latest["sha256"]:
            return {}, TrainingHistory()
        state: dict[str, Any] = torch.load(path, "cpu", weights_only=True)
        self.step.load_state_dict(state["step"])
        for index, optimizer in enumerate(self.step.optimizers):
            optimizer.load_state_dict(state["optimisers"][index])
        logger.info("  resuming after step %d", state["history"]["steps"])
        return state["best"], TrainingHistory(**state["history"])
