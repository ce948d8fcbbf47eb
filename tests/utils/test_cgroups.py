import pytest

from tests.support import files
from weedbench.hardware import resolve_hardware
from weedbench.utils import cgroups

VERSION_2 = {
    "membership": "0::/jobs/first\n",
    "jobs/first/cpu.max": "max 100000\n",
    "jobs/cpu.max": "150000 100000\n",
    "jobs/cpu.stat": "usage_usec 9\nnr_throttled 4\nthrottled_usec 2500000\n",
}
VERSION_1_CONTAINER = {  # its own group is mounted as the root
    "membership": "4:cpuset:/other\n3:cpu,cpuacct:/docker/abc\n",
    "cpu/cpu.cfs_quota_us": "150000\n",
    "cpu/cpu.cfs_period_us": "100000\n",
    "cpu/cpu.stat": "nr_throttled 4\nthrottled_time 2500000000\n",
}
UNLIMITED = {"membership": "1:cpu:/\n", "cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}


@pytest.fixture
def mount_cgroups(tmp_path, monkeypatch):
    def mount(contents):
        for name, content in contents.items():
            files.write_text(tmp_path / name, content)

    monkeypatch.setattr(cgroups, "MEMBERSHIP_FILE", tmp_path / "membership")
    monkeypatch.setattr(cgroups, "MOUNT_DIRECTORY", tmp_path)
    return mount


@pytest.mark.parametrize(
    ("contents", "expected"),
    [(VERSION_2, (1.5, 2.5)), (VERSION_1_CONTAINER, (1.5, 2.5)), (UNLIMITED, (None, 0)), ({}, (None, 0))],
)
def test_quota_and_throttled_time_are_read(contents, expected, mount_cgroups):
    mount_cgroups(contents)
    assert (cgroups.read_cpu_quota(), cgroups.read_throttled_seconds()) == expected


def test_default_thread_count_fits_quota(mount_cgroups, monkeypatch):
    monkeypatch.setattr("torch.get_num_threads", lambda: 32)
    assert resolve_hardware("cpu").threads == 32
    mount_cgroups(VERSION_2)
    assert resolve_hardware("cpu").threads == 1
