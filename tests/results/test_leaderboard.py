import hashlib
import subprocess
import sys

import pytest
from msgspec.structs import replace

import weedbench
from tests.support.files import write_random_image, write_text
from tests.support.records import COMMITTED_DIRECTORY, SPLIT, create_images, create_record, write_store
from weedbench import WeedbenchError
from weedbench.metrics.base import Metric
from weedbench.results.leaderboard import find_inconsistencies
from weedbench.results.store import ResultStore
from weedbench.task_specs import TASK_SPECS, TaskSpec


class CountingMetric(Metric):
    def compute_statistics(self, target, prediction, class_count):
        return {"count": prediction}

    def aggregate(self, statistics, classes):
        return {"total": float(sum(image["count"] for image in statistics))}


@pytest.fixture
def store(tmp_path):
    return write_store(tmp_path / "source", create_record(seed=0), create_record(seed=1, error_count=20))


@pytest.mark.slow
def test_committed_leaderboards_match_their_records():
    assert list(find_inconsistencies(ResultStore(COMMITTED_DIRECTORY))) == []


def test_check_reports_score_that_differs_from_statistics(tmp_path):
    record = create_record()
    store = write_store(tmp_path, replace(record, scores=record.scores | {"miou": 0.999}))
    assert list(find_inconsistencies(store)) == [f"{record.run}: miou does not match the per-image statistics"]


def test_check_reports_outdated_csv(store):
    store.list_record_paths()[0].unlink()
    table_path = store.get_table_path("field", "segmentation")
    assert list(find_inconsistencies(store)) == [f"{table_path} does not match the records"]


def test_merge_counts_added_and_existing_records(store, tmp_path):
    assert weedbench.merge(store.directory, records=tmp_path / "target") == (2, 0)
    assert weedbench.merge(store.directory, records=tmp_path / "target") == (0, 2)


def test_merge_copies_records_splits_figures_and_table(store, tmp_path):
    def read_files(directory):
        return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("[!.]*.*")}

    write_random_image(store.get_figure_directory(store.read_records()[0].run) / "extremes.png")
    weedbench.merge(store.directory, records=tmp_path / "target")
    assert read_files(tmp_path / "target") == read_files(store.directory)


@pytest.mark.parametrize(
    ("pattern", "content"), [("records/*/*.json", "{"), ("splits/*.json", {"format": 1, **SPLIT, "test": [1]})]
)
def test_merge_copies_nothing_if_one_file_is_invalid(store, tmp_path, pattern, content):
    path = write_text(max(store.directory.glob(pattern)), content)
    with pytest.raises(WeedbenchError, match=path.name):
        weedbench.merge(store.directory, records=tmp_path / "target")
    assert not (tmp_path / "target").exists()


def test_leaderboard_ranks_registered_task_by_its_score(tmp_path, monkeypatch):
    metric = f"{__name__}:CountingMetric"
    spec = TaskSpec(name="counting", kind="counter", flag="count", implementation="", metric=metric, score="total")
    monkeypatch.setitem(TASK_SPECS, spec.name, spec)
    records = [create_record(task="counting", model=f"m{n}", images=create_images([{"count": n}])) for n in (1, 3, 2)]
    assert list(weedbench.leaderboard(write_store(tmp_path, *records).directory).total) == [3, 2, 1]


def test_leaderboard_rejects_limit_that_no_row_meets(store):
    with pytest.raises(WeedbenchError, match="no row meets"):
        weedbench.leaderboard(store.directory, max_memory=0.001)


@pytest.mark.slow
def test_reading_results_does_not_import_torch(tmp_path):
    script = """
import sys, weedbench
from weedbench.results.leaderboard import find_inconsistencies
from weedbench.results.store import ResultStore
records = sys.argv[1]
run = weedbench.leaderboard(records).run[0]
weedbench.compare(run, run, records=records)
weedbench.report(records, out=sys.argv[2], where={"dataset": "peanut"})
list(find_inconsistencies(ResultStore.from_path(records)))
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, COMMITTED_DIRECTORY, tmp_path / "report.html"], check=True)


def test_merge_copies_weights_and_timings_of_existing_records(store, tmp_path):
    target = ResultStore(tmp_path / "target")
    weedbench.merge(store.directory, records=target.directory)
    names = {".gitignore", f"index/{'a' * 64}.json", f"{hashlib.sha256(b'weights').hexdigest()}.safetensors"}
    for name in names:
        write_text(store.weights_directory / name, "weights")
    (store.weights_directory / "link").symlink_to(store.weights_directory / ".gitignore")
    store.add_timing(store.read_records()[0].run, create_record(latency_ms=77.0).cost)
    weedbench.merge(store.directory, records=target.directory)
    paths = [path for path in target.weights_directory.rglob("*") if path.is_file()]
    assert {path.relative_to(target.weights_directory).as_posix() for path in paths} == names
    assert target.read_records()[0].cost.stages[0].latency_ms == [77, 77]


def test_merge_rejects_weights_that_differ_from_their_checksum(store, tmp_path):
    write_text(store.weights_directory / f"{'0' * 64}.safetensors", "damaged")
    with pytest.raises(WeedbenchError, match="SHA-256 does not match"):
        weedbench.merge(store.directory, records=tmp_path / "target")
    assert not (tmp_path / "target").exists()
