"""The built-in components. They use only weedbench's public API, and are loaded by entry point like any plugin."""

import json
from dataclasses import replace
from pathlib import Path

import weedbench
from weedbench_zoo import (
    blurs,
    classifiers,
    datasets,
    deblurrers,
    detectors,
    metrics,
    preprocessors,
    schemes,
    segmenters,
)

# By kind and name, the source digests that are part of the run ids and cache keys of release 0.2.0. Never update
# them or add to them: raise a component's `revision` when its results change.
SOURCE_DIGESTS_FILE = Path(__file__).with_name("source_digests.json")


@weedbench.hookimpl
def weedbench_components() -> list[weedbench.Component]:
    digests = json.loads(SOURCE_DIGESTS_FILE.read_bytes())
    packages = datasets, blurs, schemes, preprocessors, deblurrers, segmenters, detectors, classifiers, metrics
    return [
        replace(component, source_digest=digests.get(component.kind, {}).get(component.name))
        for package in packages
        for component in package.COMPONENTS
    ]
