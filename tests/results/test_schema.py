import json
import shutil
import tempfile
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.records import COMMITTED_DIRECTORY, FORMAT_1_DIRECTORY, create_images, create_record, write_store
from weedbench.results.rows import build_row
from weedbench.results.store import ResultStore

CONFUSION_ROWS = st.lists(st.integers(0, 10**9), min_size=2, max_size=2)
IMAGE_STATISTICS = st.fixed_dictionaries(
    {
        "confusion": st.lists(CONFUSION_ROWS, min_size=2, max_size=2),
        "mse": st.floats(0, 1),
        "ssim": st.none() | st.floats(-1, 1),
    },
    optional={"lpips": st.floats(0, 1)},
)
RECORDS = st.builds(
    create_record,
    images=st.lists(IMAGE_STATISTICS, min_size=1, max_size=3).map(create_images),
    classes=st.lists(st.text(max_size=8), min_size=2, max_size=2, unique=True),
    dataset=st.text(max_size=12),
    deblurrer=st.none() | st.text(min_size=1, max_size=8),
    seed=st.integers(0, 2**32),
    latency_ms=st.floats(0.001, 1e6),
    interval=st.none() | st.tuples(st.floats(0, 1), st.floats(0, 1)),
    stage_revisions=st.dictionaries(st.sampled_from(["blur", "train"]), st.integers(2, 9)),
)


@pytest.mark.slow
@given(RECORDS)
def test_record_round_trip_preserves_values_and_ids(record):
    with tempfile.TemporaryDirectory() as directory:
        (actual,) = write_store(Path(directory), record).read_records()
    assert actual == record
    assert build_row(actual) == build_row(record)


@pytest.mark.parametrize("directory", [FORMAT_1_DIRECTORY, COMMITTED_DIRECTORY], ids=["format-1", "committed"])
def test_reencoding_stored_records_loses_no_value(directory, tmp_path):
    shutil.copytree(directory / "records", tmp_path / "records")  # without the later timings, which replace a cost
    paths = ResultStore(tmp_path).list_record_paths()
    assert paths
    for path in paths:
        expected = json.loads(path.read_bytes())
        actual = json.loads(msgspec.json.encode(ResultStore.read_record(path)))
        for content in (expected, actual):
            for stage in content["cost"]["stages"] if content["cost"] else []:
                stage.setdefault("keeps_memory", False)  # the default, which the encoder omits
        assert actual == expected


def test_empty_stage_revisions_are_not_encoded():
    assert "stage_revisions" not in msgspec.to_builtins(create_record().spec)
