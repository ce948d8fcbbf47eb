import pytest

from weedbench.profiling.timing import RETRY_VARIABLE


@pytest.fixture(autouse=True)
def _disable_timing_retries(monkeypatch):
    monkeypatch.setenv(RETRY_VARIABLE, "0")
