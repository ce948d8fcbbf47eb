"""Measure the time around the networks: opening a large dataset, and scoring CWFID's test set with steadynet-lite.

    python benchmarks/overhead.py [--data-root CWFID] [opening] [scoring]

Each part takes about a minute on two cores. Other load distorts the CPU time less than the wall-clock time.
"""

import argparse
import contextlib
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import weedbench
from weedbench.data.loading import load_dataset, resolve_dataset
from weedbench.experiment import figures
from weedbench.experiment.stages.metrics import QualityStage, ScoreStage
from weedbench.experiment.stages.prediction import PredictStage
from weedbench.experiment.stages.profiling import ProfileStage

REPEAT_COUNT = 3
IMAGE_COUNTS = {"soybean": 7200, "grass": 3450, "soil": 3180, "broadleaf": 1170}  # the soybean dataset's proportions
SCORING_STAGES = ("predict", "score", "quality")
SCORING_PARTS = {
    "predict stage": (PredictStage, "compute_result"),
    "score stage": (ScoreStage, "compute_result"),
    "quality stage (PSNR and SSIM)": (QualityStage, "compute_result"),
    "figures": (figures, "draw_trial_figures"),
}
SEGMENTER = "steadynet-lite"

Seconds = NDArray[np.float64]  # the wall-clock time and the CPU time


def read_clocks() -> Seconds:
    return np.array([time.perf_counter(), time.process_time()])


def measure_seconds(function: Callable[[], object]) -> Seconds:
    start = read_clocks()
    function()
    return read_clocks() - start


def print_row(description: str, values: Seconds, unit: str = " s") -> None:
    print(f"| {description} | {values[0]:.2f}{unit} | {values[1]:.2f}{unit} |", flush=True)


def write_class_directories(root: Path) -> None:
    """Write small TIFF and JPEG images of various sizes."""
    rng = np.random.default_rng(0)
    for name, image_count in IMAGE_COUNTS.items():
        (root / name).mkdir(parents=True)
        for index in range(image_count):
            image = Image.fromarray(rng.integers(256, size=(10, 10, 3), dtype=np.uint8))
            suffix = "tif" if index % 2 else "jpg"
            image.resize(tuple(rng.integers(32, 80, 2).tolist())).save(root / name / f"{index}.{suffix}")


def open_dataset(data: str | Path, root: Path | None) -> None:
    dataset = load_dataset(resolve_dataset(data, root), Path("cache").resolve())
    dataset.get_all_problems()
    dataset.get_splits()


def measure_opening(data_root: Path | None) -> None:
    root = Path("segments").resolve()
    write_class_directories(root)
    case = f"{sum(IMAGE_COUNTS.values()):,} images"
    for description, function in {
        f"{case} as a path": partial(open_dataset, root, None),
        f"{case} as `soybean`": partial(open_dataset, "soybean:soil=true", root),
        "CWFID": partial(open_dataset, "cwfid", data_root),
    }.items():
        print_row(f"open {description}, first time", measure_seconds(function))
        print_row(f"open {description}, again", np.median([measure_seconds(function) for _ in range(REPEAT_COUNT)], 0))


def measure_scoring(data_root: Path | None) -> None:
    """Time whole runs that find the dataset's scan, the blurred images and the trained network in the cache."""
    options: dict[str, Any] = {"seg": SEGMENTER, "scheme": "sharp-blurred", "steps": 20, "hardware": "cpu"}
    run = partial(weedbench.run, **options, data="cwfid", data_root=data_root, cache="cache", out="results")
    with patch.object(PredictStage, "compute_result", autospec=True, side_effect=PredictStage.compute_result) as spy:
        run()
    stage = spy.call_args.args[0]
    samples = stage.view.load_samples()
    predictor = stage.model.create_predictor()

    def predict_images() -> None:
        with stage.context.hardware.limit_threads():
            for sample in samples:
                predictor(sample.image)

    def measure_calls(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start = read_clocks()
            result = function(*arguments)
            parts[name].append(read_clocks() - start)
            return result

        return call

    parts: dict[str, list[Seconds]] = defaultdict(list)
    baselines = []
    totals = []
    with contextlib.ExitStack() as patches:
        # A busy device would be timed again.
        patches.enter_context(patch.object(ProfileStage, "is_reusable", return_value=True))
        for name, (owner, attribute) in SCORING_PARTS.items():
            patches.enter_context(patch.object(owner, attribute, measure_calls(name, getattr(owner, attribute))))
        for _ in range(REPEAT_COUNT):
            for directory in ("results", *(f"cache/{name}" for name in SCORING_STAGES)):
                shutil.rmtree(directory)
            baselines.append(measure_seconds(predict_images))
            totals.append(measure_seconds(run))
    print_row(f"decode and segment {len(samples)} blurred images", np.median(baselines, 0))
    part_seconds = {name: np.median(parts[name], 0) for name in SCORING_PARTS}
    for name, seconds in part_seconds.items():
        print_row(name, seconds)
    print_row("the whole run, with opening the dataset and writing the record", np.median(totals, 0))
    stage_seconds = sum(seconds for name, seconds in part_seconds.items() if name != "figures")
    print_row("ratio of the three stages", stage_seconds / np.median(baselines, 0), "x")
    print_row("ratio of the whole run", np.median(np.divide(totals, baselines), 0), "x")


def main() -> None:
    sections = {"opening": measure_opening, "scoring": measure_scoring}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--data-root", type=lambda text: Path(text).resolve(), help="by default, CWFID is downloaded")
    arguments = parser.parse_args()
    weedbench.retain_freed_memory()
    print("| | Wall clock | CPU |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as working_directory, contextlib.chdir(working_directory):
        for name in arguments.sections:
            sections[name](arguments.data_root)


if __name__ == "__main__":
    main()
