import shutil

import pytest

from tests.experiment.helpers import DEBLURRER, SEGMENTER, read_records
from tests.support import files
from weedbench.profiling import profiler

pytestmark = pytest.mark.slow


def test_macs_match_convolution_shapes(run):
    pixel_count = 64 * 48
    segmenter_macs = pixel_count * (27 * 8 + 8 * 3)
    deblurrer_macs = pixel_count * 2 * 27 * 4
    table = run(deblur=DEBLURRER, seg=SEGMENTER)
    assert list(table.macs) == [segmenter_macs] * 3 + [segmenter_macs + deblurrer_macs] * 2


def test_trainings_of_one_pipeline_share_one_profile(run):
    run(seg=SEGMENTER, scheme=["sharp-sharp", "blurred-blurred"])
    assert run.stage_names.count("train") == 2
    assert run.stage_names.count("profile") == 1


def test_cost_includes_preprocessor(run, tmp_path):
    run(seg=SEGMENTER, scheme="sharp-sharp", preprocess="clahe")
    (record,) = read_records(tmp_path / "out")
    assert [stage.name for stage in record.cost.stages] == ["clahe", "tiny.Segmenter"]


@pytest.fixture
def latencies(monkeypatch, run):
    """Return the list from which each profile takes its latency. None stands for a busy device."""
    values = []

    def measure_cost(job):
        cost = profiler.measure_cost(job)
        latency = values.pop(0)
        cost.stages[0].latency_ms = [] if latency is None else [latency] * 3
        cost.latency_problem = "the device was busy" if latency is None else None
        return cost

    monkeypatch.setattr("weedbench.experiment.stages.profiling.profile_in_subprocess", measure_cost)
    return values


def test_busy_device_leaves_the_latency_empty(latencies, run):
    latencies.append(None)
    table = run(seg=SEGMENTER, scheme=["sharp-sharp", "sharp-blurred"])
    assert table.latency_ms.isna().all()
    assert list(table.latency_problem) == ["the device was busy"] * 2
    assert table.macs.notna().all()


def test_repeated_run_measures_a_missing_latency(latencies, run):
    latencies.extend([None, 5.0])
    first = run(seg=SEGMENTER, scheme="sharp-sharp")
    second = run(seg=SEGMENTER, scheme="sharp-sharp")
    assert run.stage_names == ["profile"]
    assert (second.run[0], second.latency_ms[0]) == (first.run[0], 5.0)


def test_retime_replaces_the_latency_without_changing_the_record(latencies, run, tmp_path):
    latencies.extend([9.0, 5.0])
    run(seg=SEGMENTER, scheme="sharp-sharp")
    records = files.snapshot_directory(tmp_path / "out" / "records")
    assert run(seg=SEGMENTER, scheme="sharp-sharp", retime=True).latency_ms[0] == 5.0
    assert files.snapshot_directory(tmp_path / "out" / "records") == records


def test_retime_on_a_busy_device_keeps_the_earlier_latency(latencies, run):
    latencies.extend([9.0, None])
    run(seg=SEGMENTER, scheme="sharp-sharp")
    assert run(seg=SEGMENTER, scheme="sharp-sharp", retime=True).latency_ms[0] == 9.0


def test_retime_needs_no_test_images(run, tmp_path):
    options = {"seg": SEGMENTER, "scheme": "sharp-blurred"}
    run(**options)
    shutil.rmtree(tmp_path / "cache" / "blur")
    run(**options, retime=True)
    assert run.stage_names == ["profile"]
