"""Prediction of two inputs at a time, for a network too light to keep several threads busy on one input."""

import copy
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

from weedbench.deployment.pipeline import Pipeline, is_light_pipeline

T = TypeVar("T")
R = TypeVar("R")

WORKER_COUNT = 2


def predict_in_order(pipeline: Pipeline, predict: Callable[[Pipeline, T], R], items: Iterable[T]) -> Generator[R]:
    """Yield `predict(pipeline, item)` for each item. Close the generator to stop the workers."""
    hardware = pipeline.hardware
    if not is_light_pipeline(pipeline) or hardware.threads < WORKER_COUNT:
        yield from (predict(pipeline, item) for item in items)
        return
    worker_pipeline = copy.copy(pipeline)
    worker_pipeline.hardware = replace(hardware, threads=hardware.threads // WORKER_COUNT)
    pending: deque[Future[R]] = deque()
    # These settings are process-wide, so the workers must find them in place and not restore them in turn.
    with worker_pipeline.hardware.limit_threads(), hardware.disable_tf32(), ThreadPoolExecutor(WORKER_COUNT) as pool:
        for item in items:
            pending.append(pool.submit(predict, worker_pipeline, item))
            if len(pending) > WORKER_COUNT:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def prefetch_items(items: Iterable[T], reader: ThreadPoolExecutor) -> Generator[T]:
    """Yield `items`, none of which is None, while `reader` produces the next one."""
    iterator = iter(items)
    next_read: Future[T | None] = reader.submit(lambda: next(iterator, None))
    while (item := next_read.result()) is not None:
        next_read = reader.submit(lambda: next(iterator, None))
        yield item
