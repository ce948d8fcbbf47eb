import json

import msgspec
import pytest
from msgspec.structs import replace

from tests.support.files import write_text
from tests.support.records import SPLIT, create_record, create_stage_cost, write_store
from weedbench import WeedbenchError
from weedbench.results.store import ResultStore


@pytest.fixture
def content():
    return msgspec.to_builtins(create_record())


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"run": "../../x"}, r"invalid record.*\$\.run"),
        ({"classes": "soil"}, r"invalid record.*\$\.classes"),
        ({"images": []}, r"invalid record.*\$\.images"),
        ({"cost": {"size": [1, 1], "stages": []}}, "cost.stages"),
        ({"cost": {"size": [1, 1], "stages": [msgspec.to_builtins(create_stage_cost(latency_ms=[1]))]}}, "timings"),
    ],
)
def test_read_record_rejects_invalid_field(tmp_path, content, fields, message):
    with pytest.raises(WeedbenchError, match=f"record.json.*{message}"):
        ResultStore.read_record(write_text(tmp_path / "record.json", content | fields))


@pytest.mark.parametrize("data", [b"", b"{", b"[]", b'{"format": 1}', b'{"format": 1, "supersedes": "\xff"}'])
def test_read_record_rejects_malformed_file(tmp_path, data):
    (tmp_path / "record.json").write_bytes(data)
    with pytest.raises(WeedbenchError, match=r"record\.json: invalid record"):
        ResultStore.read_record(tmp_path / "record.json")


def test_read_record_names_newer_format(tmp_path):
    with pytest.raises(WeedbenchError, match="record format 3 needs a newer weedbench"):
        ResultStore.read_record(write_text(tmp_path / "record.json", {"format": 3, "run": {}}))


@pytest.mark.parametrize("key", ["group", "confusion", "mse"])
def test_read_record_rejects_invalid_image_statistics(tmp_path, content, key):
    content["images"][3][key] = [None]
    with pytest.raises(WeedbenchError, match=rf"record.json.*images.*\[3\]\.{key}"):
        ResultStore.read_record(write_text(tmp_path / "record.json", content))


def test_read_record_rejects_unknown_task(tmp_path, content):
    content["spec"]["task"] = "counting"
    with pytest.raises(WeedbenchError, match=r"record\.json: unknown task 'counting'"):
        ResultStore.read_record(write_text(tmp_path / "record.json", content))


def test_add_record_keeps_first_record_of_run(tmp_path):
    first = create_record(error_count=10)
    assert write_store(tmp_path, first, create_record(error_count=20)).read_records() == [first]


def test_add_record_stores_split(tmp_path):
    record = create_record()
    assert write_store(tmp_path, record).read_split(record.spec) == SPLIT


def test_add_failure_stores_spec_and_error(tmp_path, content):
    store = ResultStore(tmp_path)
    store.add_failure(content["run"], create_record().spec, "out of memory")
    (path,) = store.failure_directory.iterdir()
    failure = json.loads(path.read_bytes())
    assert (failure["spec"], failure["error"]) == (content["spec"], "out of memory")


def test_add_record_deletes_failure_of_run(tmp_path):
    record = create_record()
    ResultStore(tmp_path).add_failure(record.run, record.spec, "out of memory")
    assert not list(write_store(tmp_path, record).failure_directory.iterdir())


def test_read_records_omits_superseded_record(tmp_path):
    original = create_record()
    successor = create_record(supersedes=original.run)
    assert write_store(tmp_path, original, successor).read_records() == [successor]


def test_check_writable_rejects_path_below_file(tmp_path):
    with pytest.raises(WeedbenchError, match="not a writable directory"):
        ResultStore(write_text(tmp_path / "file", "") / "out").check_writable()


def add_split(store, name, month, draw, split, dataset="field"):
    record = create_record(dataset=dataset, split=name * 12, created=f"2026-0{month}-01T00:00:00+00:00")
    store.add_record(record, split, draw)
    return record


def test_split_assignments_follow_newest_record_of_draw(tmp_path):
    store = ResultStore(tmp_path)
    add_split(store, "a", 2, "first", {"test": ["x"]})
    add_split(store, "b", 1, "first", {"train": ["x", "y"]})
    add_split(store, "b", 3, "second", {"train": ["x", "y"]})
    add_split(store, "c", 4, "first", {"val": ["x"]}, dataset="field-2")
    assert store.read_split_assignments("field", "first", True) == {"x": "test", "y": "train"}
    assert store.read_split_assignments("field", "second", False) == {"x": "train", "y": "train"}


@pytest.mark.parametrize(("is_default_draw", "expected"), [(True, {"x": "test"}), (False, {})])
def test_format_1_split_counts_only_for_default_draw(tmp_path, is_default_draw, expected):
    write_text(tmp_path / "splits/field-0123456789ab.json", {"format": 1, "test": ["x"]})
    assert ResultStore(tmp_path).read_split_assignments("field", "draw", is_default_draw) == expected


def test_split_assignments_ignore_unrelated_damaged_files(tmp_path):
    store = ResultStore(tmp_path)
    add_split(store, "a", 1, "first", {"test": ["x"]})
    other = add_split(store, "b", 2, "second", {"train": ["x"]})
    store.get_split_path(other.spec, "second").write_text("{")
    store.get_record_path("field", other.run).write_bytes(b"\xff")
    assert store.read_split_assignments("field", "first", True) == {"x": "test"}


def test_newest_timing_with_latencies_replaces_cost(tmp_path):
    record = create_record(latency_ms=None)
    store = write_store(tmp_path, record)
    costs = [create_record(latency_ms=latency_ms).cost for latency_ms in (30.0, 20.0, None)]
    for cost in costs:
        store.add_timing(record.run, cost)
    assert store.read_records() == [replace(record, cost=costs[1])]
