import numpy as np
import pytest

from weedbench.metrics.cost import StageCost
from weedbench.results.rows import summarize_cost


@pytest.fixture
def summary():
    counts = {"stage": "segmenter", "name": "net", "params": 5, "macs": 7, "uncounted": [], "weight_bytes": 2**20}
    first = StageCost(**counts, working_bytes=3 * 2**20, latency_ms=[1, 2, 9])
    second = StageCost(**counts, working_bytes=4 * 2**20, latency_ms=[10, 10, 10])
    return summarize_cost([first, second], on_gpu=False).to_columns()


def test_counts_are_summed_over_stages(summary):
    assert (summary["params"], summary["flops"]) == (10, 28)


def test_peak_memory_is_all_weights_plus_largest_working_memory(summary):
    assert (summary["peak_memory_mib"], summary["gpu_memory_mib"]) == (6, None)


def test_latency_percentiles_use_per_run_totals(summary):
    assert [summary["latency_ms"], summary["latency_p95_ms"]] == pytest.approx(np.percentile([11, 12, 19], [50, 95]))
