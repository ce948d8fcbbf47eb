import platform
import subprocess
import sys

import pytest

import weedbench
from tests.support import get_tiny_plugin
from weedbench.profiling.timing import RETRY_VARIABLE

pytestmark = pytest.mark.slow

PIXEL_COUNT = 400 * 300
SEGMENTER_WIDTH = 64


@pytest.fixture(scope="module")
def int8_profile():
    """Return the rows of the whole pipeline, the deblurrer and the segmenter, profiled without a dataset."""
    segmenter = get_tiny_plugin("Segmenter", f"width={SEGMENTER_WIDTH}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(RETRY_VARIABLE, "0")
        table = weedbench.profile(deblur=get_tiny_plugin("Deblurrer"), seg=segmenter, size="400x300", precision="int8")
    return list(table.itertuples())


def test_int8_profile_counts_macs_of_torch_networks(int8_profile):
    pipeline, _, _ = int8_profile
    deblurrer_macs = 2 * 3 * 4 * 9
    segmenter_macs = SEGMENTER_WIDTH * (3 * 9 + 3)
    assert pipeline.precision == "int8"
    assert pipeline.macs == PIXEL_COUNT * (deblurrer_macs + segmenter_macs)


def test_pipeline_memory_is_sum_over_sessions(int8_profile):
    pipeline, deblurrer, segmenter = int8_profile
    assert pipeline.peak_memory_mib == pytest.approx(deblurrer.peak_memory_mib + segmenter.peak_memory_mib, abs=0.2)


def test_memory_includes_activations(int8_profile):
    _, _, segmenter = int8_profile
    assert segmenter.peak_memory_mib > PIXEL_COUNT * SEGMENTER_WIDTH / 2**20


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is configured to retain freed memory")
def test_memory_includes_reused_heap_pages():
    code = """
import numpy as np
from weedbench.backends.torch.allocator import retain_freed_memory
from weedbench.hardware import resolve_hardware
from weedbench.profiling.memory import measure_working_bytes

retain_freed_memory()  # process-wide, hence the subprocess
np.ones(2**28, np.uint8)  # leaves freed pages on the heap, as counting operations does
arena = []
print(measure_working_bytes(lambda: arena.append(np.ones(2**26, np.uint8)), resolve_hardware("cpu-onnx")))
"""
    assert int(subprocess.check_output([sys.executable, "-c", code])) == pytest.approx(2**26, rel=0.1)
