"""Execution of stages on Dask workers that share the file system of the cache and the dataset."""

import logging
import os
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from weedbench.backends.torch.allocator import retain_freed_memory
from weedbench.errors import WeedbenchError, format_error_location
from weedbench.experiment.slurm import SCHEDULER_OPTIONS, SlurmJobs, open_slurm_jobs
from weedbench.experiment.stages.base import Stage
from weedbench.hardware import Hardware, resolve_hardware

logger = logging.getLogger(__name__)

EXTRA_HINT = 'needs the cluster extra: pip install ".[cluster]" in the weedbench checkout'
CONNECT_TIMEOUT_SECONDS = 15
WORKER_TIMEOUT_SECONDS = 600  # without any worker; Slurm jobs have their own timeout
POLL_SECONDS = 0.1
_worker_lock = threading.Lock()  # torch's seed and thread count are process-wide, so a worker runs one stage at a time


@dataclass
class Cluster:
    client: Any
    profile: str | Path
    precision: str
    slurm_jobs: SlurmJobs | None = None

    def resolve_hardware(self) -> Hardware:
        """Return the workers' hardware. It must be identical, since a row names one hardware."""
        if not self.client.nthreads():
            logger.info("waiting for a worker")
            self._wait_until(self.client.nthreads)
        workers = list(self.client.run(resolve_hardware, self.profile, self.precision).values())
        descriptions = {"{name} in {precision}".format(**hardware.fingerprint) for hardware in workers}
        if len(descriptions) > 1:
            raise WeedbenchError(f"the workers differ ({'; '.join(sorted(descriptions))}); use one cluster for each")
        fell_back_to_cpu = self.profile == "auto" and self.precision != "int8" and not workers[0].is_gpu
        if fell_back_to_cpu and self.slurm_jobs and self.slurm_jobs.expects_gpu:
            raise WeedbenchError(
                "the Slurm jobs name a GPU or a GPU queue, but torch finds no GPU in them; "
                "pass gpus=1 and check that torch is built for CUDA, or pass --hardware cpu"
            )
        return workers[0]

    def compute_stages(self, stages: Sequence[Stage]) -> None:
        """Compute the topologically sorted `stages`. Exclusive ones run last, one at a time."""
        futures: dict[str, Any] = {}
        for stage in sorted(stages, key=lambda stage: stage.is_exclusive):
            dependencies = [futures[other.id] for other in (*stage.inputs, *stage.prerequisites) if other.id in futures]
            if stage.is_exclusive:
                self._wait_for_stages(stages, futures)
            futures[stage.id] = self.client.submit(
                _compute_on_worker,
                stage,
                self.profile,
                self.precision,
                os.getpid(),
                dependencies,
                key=f"{stage.name}-{uuid.uuid4().hex}",
            )
        self._wait_for_stages(stages, futures)

    def _wait_for_stages(self, stages: Sequence[Stage], futures: dict[str, Any]) -> None:
        """Wait for the submitted stages, and store their errors."""
        for stage in stages:
            errors = stage.context.outcomes.errors
            if stage.id not in futures or stage.id in errors or stage.is_cached():
                continue
            future = futures[stage.id]
            self._wait_until(future.done)
            if future.status == "error":
                errors[stage.id] = WeedbenchError(_format_worker_error(future.exception()))
            elif stage.is_cached():
                logger.info("%s: computed by a worker", stage.title)
            elif future.cancelled():
                raise WeedbenchError(f"{stage.title}: the Dask scheduler cancelled it; run again to resume")
            else:
                cache_directory = stage.context.cache_directory
                raise WeedbenchError(f"the workers do not share the cache {cache_directory}; pass a shared --cache")

    def _wait_until(self, condition: Callable[[], object]) -> None:
        """Poll `condition`, while resubmitting Slurm jobs. Raise if there is no worker for too long."""
        timeout = self.slurm_jobs.worker_timeout if self.slurm_jobs else WORKER_TIMEOUT_SECONDS
        deadline = time.monotonic() + timeout
        while not condition():
            if self.slurm_jobs:
                self.slurm_jobs.maintain_jobs()
            try:
                has_workers = bool(self.client.nthreads())
            except OSError as error:
                raise WeedbenchError(f"lost the connection to the Dask scheduler: {error}") from error
            if has_workers:
                deadline = time.monotonic() + timeout
            elif time.monotonic() > deadline:
                hint = "check squeue, or raise worker_timeout=" if self.slurm_jobs else "check that workers are running"
                raise WeedbenchError(f"the cluster has had no worker for {timeout} s; {hint}. Run again to resume")
            time.sleep(POLL_SECONDS)


def _format_worker_error(error: BaseException) -> str:
    from distributed import KilledWorker

    if isinstance(error, KilledWorker):
        return (
            f"its worker terminated {error.allowed_failures + 1} times; "
            "check the workers' logs, memory and walltime, and run again to resume"
        )
    return format_error_location(error)


def _compute_on_worker(
    stage: Stage, profile: str | Path, precision: str, client_pid: int, dependencies: object
) -> None:
    """`dependencies` only tells Dask what must finish first."""
    if os.getpid() != client_pid:
        retain_freed_memory()
    with _worker_lock:
        expected = stage.context.hardware
        actual = replace(resolve_hardware(profile, precision), threads=expected.threads)
        if actual.fingerprint != expected.fingerprint:
            raise WeedbenchError(f"a worker has {actual.name}, but the run was planned for {expected.name}")
        stage.context.hardware = actual
        try:
            stage.get_entry()
        except Exception as error:  # sent as text, since the client may be unable to import a plugin's exception
            raise WeedbenchError(format_error_location(error)) from None


@contextmanager
def open_cluster(address: str | None, profile: str | Path, precision: str) -> Iterator[Cluster | None]:
    """Connect to a scheduler's `address`, or to `slurm:key=value,...`. By default, use all of several local GPUs."""
    has_gpus = torch.cuda.device_count() > 1 and os.name == "posix"  # Dask's subprocess workers do not run on Windows
    if address is None and not (has_gpus and resolve_hardware(profile, precision).device == "cuda"):
        yield None
        return
    if not find_spec("distributed"):
        if address:
            raise WeedbenchError(f"--cluster {EXTRA_HINT}")
        logger.warning("Using one GPU. Using all of them %s", EXTRA_HINT)
        yield None
        return

    from distributed import Client

    slurm_jobs = None
    with ExitStack() as stack:
        if address is None:
            target = stack.enter_context(create_local_gpu_cluster(torch.cuda.device_count()))
        elif address.partition(":")[0] == "slurm":
            slurm_jobs = stack.enter_context(open_slurm_jobs(address.partition(":")[2]))
            target = slurm_jobs.cluster
        else:
            target = address
        try:
            client = stack.enter_context(Client(target, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False))
        except (OSError, ValueError) as error:
            raise WeedbenchError(f"cannot connect to a Dask scheduler at {address}: {error}") from error
        yield Cluster(client, Path(profile).resolve() if Path(profile).suffix else profile, precision, slurm_jobs)


def create_local_gpu_cluster(gpu_count: int) -> Any:
    """Start a worker per GPU, as a new program: multiprocessing would run the caller's main module again."""
    from distributed import Scheduler, SpecCluster
    from distributed.deploy.subprocess import SubprocessWorker

    visible_devices = os.environ.get("CUDA_VISIBLE_DEVICES")
    devices = visible_devices.split(",") if visible_devices else map(str, range(gpu_count))
    options = {
        "nthreads": 1,
        "memory_limit": 0,
        "host": "127.0.0.1",
        "dashboard": False,
        "silence_logs": logging.WARNING,
        "death_timeout": WORKER_TIMEOUT_SECONDS,
        "preload": [f"import sys; sys.path[:0] = {sys.path!r}"],
    }
    workers = {
        device: {
            "cls": SubprocessWorker,
            "options": {"worker_kwargs": {**options, "env": {"CUDA_VISIBLE_DEVICES": device}}},
        }
        for device in devices
    }
    return SpecCluster(workers, {"cls": Scheduler, "options": {**SCHEDULER_OPTIONS, "host": "127.0.0.1"}})
