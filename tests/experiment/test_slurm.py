import os
import shutil
import subprocess

import pytest

from tests.experiment.helpers import REPRODUCIBLE_OPTIONS
from tests.support import files
from weedbench import WeedbenchError
from weedbench.experiment import slurm
from weedbench.experiment.cluster import open_cluster

pytest.importorskip("dask_jobqueue", reason="needs the cluster extra")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("setsid"), reason="needs Linux")]

OPTIONS = "cores=1,memory=4GB,interface=lo"
# A job runs on this machine in its own process group, whose id is the job id. The file queue/ID exists meanwhile.
LOCAL_COMMANDS = {
    "sbatch": """cp "$1" job.$$; setsid bash -c "bash job.$$; rm queue/\\$\\$" >>log 2>&1 &
echo "$! None" >queue/$!; echo "Submitted batch job $!" """,
    "squeue": "cat queue/* 2>/dev/null; true",
    "scancel": 'for id; do [ -e "queue/$id" ] && kill -KILL -- "-$id"; rm -f "queue/$id"; done',
}


@pytest.fixture
def mock_slurm(tmp_path, monkeypatch):
    """Install `LOCAL_COMMANDS`, and return a function that replaces some of them."""

    def install(**scripts):
        for name, script in scripts.items():
            files.write_text(tmp_path / "bin" / name, f"#!/bin/bash\ncd {tmp_path}\n{script}\n").chmod(0o755)

    (tmp_path / "queue").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(slurm, "QUEUE_POLL_SECONDS", 0)
    install(**LOCAL_COMMANDS)
    return install


def get_script_lines(options):
    with slurm.open_slurm_jobs(f"{OPTIONS},{options}") as jobs:
        return jobs.cluster.job_script().splitlines()


def wait_for_hardware(options, profile="cpu"):
    with open_cluster(f"slurm:{OPTIONS},{options}", profile, "float32") as cluster:
        return cluster.resolve_hardware()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("job_extra_directives=--gres=gpu:1", ["--gres=gpu:1"]),
        ("job_extra_directives=--nodelist=a,b", ["--nodelist=a,b"]),
        ("job_extra_directives=[--exclusive,--qos=long]", ["--exclusive", "--qos=long"]),
        ("job_extra_directives=['--nodelist=a,b', '--exclusive']", ["--nodelist=a,b", "--exclusive"]),
        ("gpus=1,job_extra_directives=--exclusive", ["--exclusive", "--gres=gpu:1"]),
    ],
)
def test_each_directive_is_one_line(options, expected):
    directives = [line.removeprefix("#SBATCH ") for line in get_script_lines(options) if line.startswith("#SBATCH")]
    assert directives[directives.index("-t 00:30:00") + 1 :] == expected


def test_user_prologue_follows_thread_limits():
    lines = get_script_lines("job_script_prologue=module load cuda")
    assert lines.index("export OMP_NUM_THREADS=1") < lines.index("module load cuda")


@pytest.mark.parametrize(
    ("options", "expected"),
    [("gpus=1", True), ("queue=a100-GPU", True), ("job_extra_directives=--gpus=1", True), ("queue=nogpu", False)],
)
def test_gpu_request_is_recognized(options, expected):
    with slurm.open_slurm_jobs(f"{OPTIONS},{options}") as jobs:
        assert jobs.expects_gpu == expected


@pytest.mark.parametrize(
    ("scripts", "options", "message"),
    [
        ({"sbatch": "echo invalid partition >&2; exit 1"}, "queue=x", "sbatch failed: invalid partition"),
        ({}, "jobs=1", "3 consecutive Slurm jobs ended before their worker connected"),
        ({"squeue": "echo 7 PartitionTimeLimit"}, "jobs=1", r"job 7 cannot start \(PartitionTimeLimit\)"),
        ({"squeue": "echo 7 Priority"}, "worker_timeout=1", "no worker for 1 s"),
        ({"squeue": "echo no controller >&2; exit 1"}, "jobs=1", "squeue failed: no controller"),
        ({}, "jobs=0", "jobs=0: expected at least 1"),
    ],
)
def test_wait_ends_when_no_worker_can_start(scripts, options, message, mock_slurm):
    mock_slurm(**{"sbatch": "echo Submitted batch job 7", **scripts})
    with pytest.raises(WeedbenchError, match=message):
        wait_for_hardware(options)


def test_gpu_queue_without_gpu_is_rejected_and_its_job_cancelled(mock_slurm, tmp_path):
    with pytest.raises(WeedbenchError, match="pass gpus=1"):
        wait_for_hardware("queue=gpu", "auto")
    assert not list((tmp_path / "queue").iterdir())


def test_job_that_reaches_walltime_is_resubmitted(run, mock_slurm, tmp_path, monkeypatch):
    from distributed import Client

    submit = Client.submit

    def end_job_and_submit(client, *arguments, **options):
        monkeypatch.setattr(Client, "submit", submit)
        future = submit(client, *arguments, **options)
        (job_file,) = (tmp_path / "queue").iterdir()
        subprocess.run(["scancel", job_file.name], check=True)
        return future

    monkeypatch.setattr(Client, "submit", end_job_and_submit)
    table = run(**REPRODUCIBLE_OPTIONS, cluster=f"slurm:{OPTIONS}")
    assert len(table) == 1
    assert run.stage_names == []
    assert len(list(tmp_path.glob("job.*"))) == 2
