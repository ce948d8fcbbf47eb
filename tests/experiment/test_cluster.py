import os
import subprocess
import sys

import pytest

from tests.experiment.helpers import REPRODUCIBLE_OPTIONS, read_reproducible_fields
from tests.support import files, get_tiny_plugin
from weedbench import WeedbenchError
from weedbench.experiment.cluster import open_cluster

distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL and bash")]


def test_cluster_with_killed_worker_matches_local_run(run, tmp_path, monkeypatch):
    options = REPRODUCIBLE_OPTIONS | {"seg": get_tiny_plugin("CrashingSegmenter"), "steps": 6}
    run(**options, out=tmp_path / "local", cache=tmp_path / "local-cache")
    crash_marker = tmp_path / "marker"
    crash_marker.touch()
    monkeypatch.setenv("CRASH_MARKER", str(crash_marker))
    with distributed.LocalCluster(2, 1, host="127.0.0.1", dashboard_address="127.0.0.1:0", memory_limit=0) as cluster:
        run(**options, cluster=cluster.scheduler_address)
    assert run.stage_names == []
    assert not crash_marker.exists()
    assert read_reproducible_fields(tmp_path / "out") == read_reproducible_fields(tmp_path / "local")


def test_script_without_main_guard_gets_one_worker_per_visible_gpu(tmp_path, monkeypatch):
    script = """
import os
import distributed
import sibling
from weedbench.experiment.cluster import create_local_gpu_cluster

with create_local_gpu_cluster(2) as cluster, distributed.Client(cluster) as client:
    client.wait_for_workers(2, timeout=120)
    print(sorted(client.run(sibling.get_visible_devices).values()))
"""
    sibling = "import os\ndef get_visible_devices(): return os.environ['CUDA_VISIBLE_DEVICES']"
    files.write_text(tmp_path / "sibling.py", sibling)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    output = subprocess.check_output([sys.executable, files.write_text(tmp_path / "main.py", script)], text=True)
    assert output == "['3', '5']\n"


def test_scheduler_without_workers_times_out(monkeypatch):
    monkeypatch.setattr("weedbench.experiment.cluster.WORKER_TIMEOUT_SECONDS", 0)
    with (
        distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as scheduler,
        open_cluster(scheduler.scheduler_address, "cpu", "float32") as cluster,
        pytest.raises(WeedbenchError, match="has had no worker"),
    ):
        cluster.resolve_hardware()
