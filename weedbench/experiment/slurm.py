"""Slurm jobs that each run one Dask worker, and are resubmitted when they end."""

import logging
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from weedbench.errors import WeedbenchError
from weedbench.plugins.config import parse_options
from weedbench.plugins.options import Option

logger = logging.getLogger(__name__)

LIST_OPTIONS = ("job_extra_directives", "job_script_prologue", "job_directives_skip", "worker_extra_args")
DEFAULT_WORKER_TIMEOUT_SECONDS = 24 * 3600
QUEUE_POLL_SECONDS = 30
COMMAND_TIMEOUT_SECONDS = 120
MAX_FAILED_STARTS = 3  # per job, consecutively
MAX_FAILED_QUERIES = 10  # consecutively
MAX_WORKER_LOSSES = 20  # per stage; Dask's default of 3 would fail any training that spans four walltimes
# The reason codes of squeue with which a pending job cannot start.
PERMANENT_REASON = re.compile(
    r"Partition(Time|Node)Limit|PartitionConfig|BadConstraints|Invalid(Account|QOS)|NeverSatisfied|Max\w+PerJob"
)
# The scheduler's HTTP server would otherwise listen on port 8787 of every interface.
SCHEDULER_OPTIONS = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}


class SlurmJobs:
    """Submits the job scripts of dask-jobqueue, which itself neither notices a failed job nor replaces an ended one."""

    def __init__(self, cluster: Any, job_count: int, worker_timeout: int) -> None:
        self.cluster = cluster
        self.job_count = job_count
        self.worker_timeout = worker_timeout
        self.job_ids: dict[str, str] = {}  # by worker name
        self.connected_names: set[str] = set()
        self.submission_count = 0
        self.failed_start_count = 0
        self.failed_query_count = 0
        self.next_query_time = 0.0

    @property
    def expects_gpu(self) -> bool:
        """Whether the jobs request a GPU, or a partition that is named after GPUs."""
        pattern = r"^#SBATCH (--gres\W.*gpu|--gpus|-G|(-p|--partition)\W.*(?<!no)(?<!no[-_n])(?<!non[-_])(?i:gpu))"
        return bool(re.search(pattern, self.cluster.job_header, re.MULTILINE))

    def maintain_jobs(self) -> None:
        """Submit jobs until `job_count` are queued or running. Raise if they cannot provide a worker."""
        worker_names = list(self.cluster.scheduler.aliases)
        self.connected_names.update(name.partition("-")[0] for name in worker_names)  # without a process's suffix
        if time.monotonic() < self.next_query_time:
            return
        self.next_query_time = time.monotonic() + QUEUE_POLL_SECONDS
        if self.job_ids:
            self._remove_ended_jobs(has_workers=bool(worker_names))
        while len(self.job_ids) < self.job_count and self.failed_start_count < MAX_FAILED_STARTS * self.job_count:
            self._submit_job()
        if not self.job_ids:
            raise WeedbenchError(
                f"{self.failed_start_count} consecutive Slurm jobs ended before their worker connected; read their "
                "slurm-*.out files or log_directory=, and check interface=, python= and job_script_prologue="
            )

    def cancel_jobs(self) -> None:
        if self.job_ids:
            with suppress(WeedbenchError):  # a job has already ended
                _run_command("scancel", *self.job_ids.values())

    def _submit_job(self) -> None:
        name = f"job{self.submission_count}"
        spec = self.cluster.new_spec
        with spec["cls"](self.cluster.scheduler_address, name=name, **spec["options"]).job_file() as script_path:
            output = _run_command("sbatch", script_path)
        match = re.search(r"^(?:Submitted batch job )?(\d+)", output, re.MULTILINE)
        if not match:
            raise WeedbenchError(f"sbatch printed no job id: {output!r}")
        self.job_ids[name] = match[1]
        self.submission_count += 1
        logger.info("submitted Slurm job %s", match[1])

    def _remove_ended_jobs(self, has_workers: bool) -> None:
        try:
            output = _run_command("squeue", "--me", "--all", "--noheader", "--format=%i %r")
        except WeedbenchError:  # a loaded controller times out now and then
            self.failed_query_count += 1
            if self.failed_query_count >= MAX_FAILED_QUERIES and not has_workers:
                raise
            return
        self.failed_query_count = 0
        reasons = dict(re.findall(r"^ *(\d+) *(.*)", output, re.MULTILINE))
        for name, job_id in list(self.job_ids.items()):
            if job_id not in reasons:
                del self.job_ids[name]
                self.failed_start_count = 0 if name in self.connected_names else self.failed_start_count + 1
            elif PERMANENT_REASON.search(reasons[job_id]) and not has_workers:
                raise WeedbenchError(
                    f"Slurm job {job_id} cannot start ({reasons[job_id]}); change its queue, walltime or resources"
                )


@contextmanager
def open_slurm_jobs(options_text: str) -> Iterator[SlurmJobs]:
    """Start a scheduler for jobs with dask-jobqueue's options, plus `jobs`, `gpus` and `worker_timeout`."""
    from dask_jobqueue import SLURMCluster

    texts = parse_options(options_text, "slurm")
    job_count = _pop_positive_integer(texts, "jobs", 1)
    worker_timeout = _pop_positive_integer(texts, "worker_timeout", DEFAULT_WORKER_TIMEOUT_SECONDS)
    try:
        cluster = SLURMCluster(**_convert_options(texts))
    except (TypeError, ValueError, RuntimeError, OSError) as error:
        raise WeedbenchError(f"cannot start Slurm jobs: {error}") from error
    jobs = SlurmJobs(cluster, job_count, worker_timeout)
    with cluster:
        try:
            yield jobs
        finally:
            jobs.cancel_jobs()


def _pop_positive_integer(texts: dict[str, str], name: str, default: int) -> int:
    value = Option(name, "int").convert(texts.pop(name, default))
    if value < 1:
        raise WeedbenchError(f"option {name}={value}: expected at least 1")
    return value


def _convert_options(texts: dict[str, str]) -> dict[str, Any]:
    """Return the arguments of `SLURMCluster`, for workers that use all their cores on one stage at a time."""
    from dask.config import get as get_config

    options = {name: Option(name).convert(text) for name, text in texts.items()}
    for name in LIST_OPTIONS:
        options[name] = _parse_list(texts[name]) if name in texts else [*(get_config(f"jobqueue.slurm.{name}") or [])]
    if gpus := options.pop("gpus", None):
        options["job_extra_directives"].append(f"--gres=gpu:{gpus}")
    if cores := options.get("cores", get_config("jobqueue.slurm.cores")):
        exports = [f"export {name}={cores}" for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS")]
        options["job_script_prologue"] = exports + options["job_script_prologue"]
    options["worker_extra_args"] += ["--nthreads", "1"]
    user_options = options.get("scheduler_options", get_config("jobqueue.slurm.scheduler-options", {}))
    options["scheduler_options"] = {**SCHEDULER_OPTIONS, "allowed_failures": MAX_WORKER_LOSSES, **user_options}
    return {"processes": 1, **options}


def _parse_list(text: str) -> list[str]:
    """Parse a Python list, `[item,item]` without quotes, or a single item."""
    value = Option("").convert(text)
    if isinstance(value, list | tuple):
        return list(map(str, value))
    if text.startswith("[") and text.endswith("]"):
        return [item.strip() for item in text[1:-1].split(",")]
    return [str(value)]


def _run_command(*command: str) -> str:
    try:
        process = subprocess.run(command, capture_output=True, text=True, timeout=COMMAND_TIMEOUT_SECONDS, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise WeedbenchError(f"cannot run Slurm's {command[0]}: {error}") from error
    if process.returncode:
        raise WeedbenchError(f"{command[0]} failed: {process.stderr.strip()}")
    return process.stdout
