"""The measured cost of a pipeline, as records store it."""

import msgspec


class StageCost(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The cost of one component of a pipeline on one image.

    Attributes:
        stage: The component's kind.
        name: The component's name.
        latency_ms: The latency of each timed run. It is empty if the device was never quiet.
        params: The parameter count.
        macs: Multiply-accumulates of convolutions and matrix products; null if they could not be counted.
        uncounted: Operators that add nothing to `macs`.
        weight_bytes: The memory of the weights, in the form that ran.
        working_bytes: Peak memory beyond the weights; null if it was not measured.
        keeps_memory: Whether the runtime holds its working memory while the next stage runs.
        tiles: The number of tiles of a network's input.
        tile: Their width and height.
    """

    stage: str
    name: str
    latency_ms: list[float]
    params: int
    macs: int | None
    uncounted: list[str]
    weight_bytes: int
    working_bytes: int | None
    keeps_memory: bool = False
    tiles: int | None = None
    tile: tuple[int, int] | None = None


class PipelineCost(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The cost of a pipeline on one image.

    Attributes:
        size: The image's width and height.
        stages: The cost of each component, in pipeline order.
        measured_on: The test image, where the cost depends on the input; otherwise the input was noise.
        latency_problem: Why there are no timings.
        fast_path: Whether every network ran with the fast path's rewrites; null if that was not recorded.
        fast_path_problem: Why a network ran without the fast path's rewrites.
    """

    size: tuple[int, int]
    stages: list[StageCost]
    measured_on: str | None = None
    latency_problem: str | None = None
    fast_path: bool | None = None
    fast_path_problem: str | None = None
