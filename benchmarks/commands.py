"""The time of each command and of its Python function, on small and large inputs. Needs the onnx extra, and Linux.

    python benchmarks/commands.py [--cpu-time] [--only REGEX] [--cwfid-root DIR]

It prints a Markdown table within 3 minutes. A command's time includes starting Python. A function runs once, in a
process that has already computed a row. "Required" is the work that no implementation of the command can avoid:
importing torch if a network runs, decoding or parsing the inputs, and running the network. The many records are
copies of the committed CWFID records with other seeds and labels, in a temporary directory.
"""

import argparse
import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace
from PIL import Image

import networks
import processes
import weedbench
from weedbench.results.schema import Record
from weedbench.results.store import ResultStore
from weedbench.utils.files import write_json

COMMITTED_DIRECTORY = Path(__file__).resolve().parents[1] / "leaderboards"
RECORD_COUNT = 1_000
SEED_COUNT = 2
IMAGE_SETS = ((10, (640, 480)), (300, (96, 64)), (3, (3264, 2448)))  # the image count, and the width and height
SMALL_NETWORK = "unet:width=4"
RUN_OPTIONS = {"seg": SMALL_NETWORK, "scheme": "sharp-sharp", "steps": 5}
IMPORT_TORCH = "import os, torch; os._exit(0)"

Function = Callable[[], object]


@dataclass
class Timer:
    clock: Callable[[], float]
    pattern: str  # selects rows by their name and input

    @cached_property
    def torch_import_seconds(self) -> float:
        return self.measure_seconds(partial(subprocess.run, [sys.executable, "-c", IMPORT_TORCH], check=True))

    def measure_seconds(self, function: Function) -> float:
        start = self.clock()
        function()
        return self.clock() - start

    def print_row(
        self,
        case: str,
        command: str,
        function: Function | None = None,
        required: Function | None = None,
        needs_torch: bool = False,
    ) -> None:
        """Time `weedbench COMMAND`, the equivalent `function` and the `required` work, and print their row."""
        arguments = shlex.split(command)
        name = " ".join(arguments[: 2 if arguments[0] in ("data", "plugin", "cache") else 1])
        if not re.search(self.pattern, f"{name} {case}"):
            return
        command_seconds = self.measure_seconds(partial(processes.measure_command, *arguments))
        function_seconds = self.measure_seconds(function) if function else None
        required_seconds = self.measure_seconds(required) if required else None
        if needs_torch:
            required_seconds = (required_seconds or 0) + self.torch_import_seconds
        durations = command_seconds, function_seconds, required_seconds
        cells = ["" if seconds is None else f"{seconds:.2f} s" for seconds in durations]
        print(f"| `{name}` | {case} | {' | '.join(cells)} |", flush=True)


def read_cpu_seconds() -> float:
    """Return the CPU time of this process and of its finished children."""
    return sum(os.times()[:4])


def read_quick_records(directory: Path) -> list[Record]:
    return [record for record in ResultStore(directory).read_records("cwfid") if record.spec.budget == "quick"]


def write_record_copies(directory: Path) -> Path:
    store = ResultStore(directory)
    originals = read_quick_records(COMMITTED_DIRECTORY)
    for index in range(RECORD_COUNT):
        pipeline_index, seed = divmod(index, SEED_COUNT)
        original = originals[pipeline_index % len(originals)]
        model = replace(original.spec.model, label=f"copy-{pipeline_index}")
        record = replace(original, run=f"r{index:012x}", spec=replace(original.spec, seed=seed, model=model))
        write_json(store.get_record_path("cwfid", record.run), msgspec.to_builtins(record))
    return directory


def write_dataset(root: Path, image_count: int, size: tuple[int, int]) -> Path:
    """Write images with masks, and return the path of their TOML file."""
    rng = np.random.default_rng(image_count)
    for name in ("images", "masks"):
        (root / name).mkdir(parents=True)
    for index in range(image_count):
        mask = rng.integers(3, size=(12, 16), dtype=np.uint8)
        for name, pixels in ((f"images/{index}.jpg", np.dstack([100 * mask] * 3)), (f"masks/{index}.png", mask)):
            Image.fromarray(pixels).resize(size, Image.Resampling.NEAREST).save(root / name)
    (root / "data.toml").write_text('classes = ["soil", "crop", "weed"]\n')
    return root / "data.toml"


def decode_images(*directories: Path, process: Callable[[np.ndarray], object] = len) -> None:
    for directory in directories:
        for path in directory.iterdir():
            process(np.asarray(Image.open(path)))


def parse_records(directory: Path) -> None:
    for path in directory.glob("records/*/*.json"):
        json.loads(path.read_bytes())


def time_record_commands(timer: Timer, directory: Path, case: str) -> None:
    first, second, *_ = (record.run for record in read_quick_records(directory))
    flag = shlex.join(["--records", str(directory)])
    parse = partial(parse_records, directory)
    timer.print_row(case, f"leaderboard --all {flag}", partial(weedbench.leaderboard, directory), parse)
    compare = partial(weedbench.compare, first, second, records=directory)
    timer.print_row(case, f"compare {first} {second} {flag}", compare)
    report = partial(weedbench.report, directory, out="api.html")
    timer.print_row(case, f"report {flag} --out cli.html", report, parse)


def time_image_commands(timer: Timer, run_id: str, image_count: int, size: tuple[int, int]) -> None:
    """Commands and functions have separate caches and outputs, so that neither reuses the other's work."""
    root = Path(f"field{image_count}")
    data = write_dataset(root, image_count, size)
    images, masks = root / "images", root / "masks"
    case = f"{image_count} images of {size[0]}×{size[1]}"
    check = partial(weedbench.check_data, data, cache="api-cache")
    timer.print_row(case, f"data check {data} --cache cli-cache", check, partial(decode_images, images, masks))
    command = f"predict {run_id} {images} --out {root}-cli --cache cache"
    predict = partial(weedbench.predict, run_id, images, out=f"{root}-api", cache="cache")
    required = partial(decode_images, images, process=weedbench.load(run_id, cache="cache"))
    timer.print_row(case, command, predict, required, needs_torch=True)
    if (image_count, size) == IMAGE_SETS[0]:
        timer.print_row(f"{case}, already predicted", command, predict)
    command = f"score --data {data} --predictions {masks} --split all --cache cli-cache"
    score = partial(weedbench.score, data=data, predictions=masks, split="all", cache="api-cache")
    timer.print_row(case, command, score, partial(decode_images, masks, masks))


def time_network_commands(timer: Timer, run_id: str) -> None:
    print_row = partial(timer.print_row, needs_torch=True)
    print_row("", "doctor", weedbench.doctor)
    print_row("", f"plugin check {SMALL_NETWORK}", partial(weedbench.check_plugin, SMALL_NETWORK))
    profile = partial(weedbench.profile, seg=SMALL_NETWORK, size=(640, 480))
    print_row("640×480", f"profile --seg {SMALL_NETWORK} --size 640x480", profile)
    flags = " ".join(f"--{name} {value}" for name, value in RUN_OPTIONS.items())
    run = partial(weedbench.run, **RUN_OPTIONS, seed=1, out="api-records", cache="api-cache")
    print_row("5 steps", f"run {flags} --seed 1 --out cli-records --cache cli-cache", run)
    timer.print_row(
        "already recorded", f"run {flags} --cache cache", partial(weedbench.run, **RUN_OPTIONS, cache="cache")
    )
    print_row("5 steps", f"reproduce {run_id} --cache cache", partial(weedbench.reproduce, run_id, cache="cache"))
    export = partial(weedbench.export, run_id, out="api.bundle", cache="cache")
    print_row("with ONNX", f"export {run_id} --out cli.bundle --cache cache", export)


def time_benchmark(timer: Timer, cwfid_root: Path) -> None:
    options = {"seg": SMALL_NETWORK, "data": "cwfid", "data_root": {"cwfid": cwfid_root}}
    flags = shlex.join(["--seg", SMALL_NETWORK, "--data", "cwfid", "--data-root", f"cwfid={cwfid_root}"])
    plan = partial(weedbench.benchmark, **options, dry_run=True, cache="api-cache")
    timer.print_row("CWFID, dry run", f"benchmark {flags} --dry-run --cache cli-cache", plan)


def print_table(timer: Timer, cwfid_root: Path | None) -> None:
    print("| | Input | Command | Python | Required |\n|---|---|--:|--:|--:|")
    (run_id,) = weedbench.run(**RUN_OPTIONS, cache="cache").run
    for command in "--help", "list", "plugin new segmenter mine", "cache list --cache cache":
        timer.print_row("", command)
    time_network_commands(timer, run_id)
    if cwfid_root:
        time_benchmark(timer, cwfid_root)
    for image_count, size in IMAGE_SETS:
        time_image_commands(timer, run_id, image_count, size)
    predict_frame = partial(weedbench.load(run_id, cache="cache"), np.zeros((64, 64, 3), np.uint8))
    print(f"| `load(…)(frame)` | 64×64 | | {1000 * networks.measure_median_seconds(predict_frame):.0f} ms | |")
    timer.print_row("", "cache prune --all --cache cache")
    time_record_commands(timer, COMMITTED_DIRECTORY, "the committed records")
    time_record_commands(timer, write_record_copies(Path("copies")), f"{RECORD_COUNT:,} records")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cpu-time", action="store_true", help="measure CPU time, for a busy machine")
    parser.add_argument("--only", default="", metavar="REGEX", help="time the rows whose name and input match")
    parser.add_argument("--cwfid-root", type=Path, help="CWFID's directory, to time `benchmark --dry-run` as well")
    arguments = parser.parse_args()
    cwfid_root = arguments.cwfid_root and arguments.cwfid_root.resolve()
    weedbench.retain_freed_memory()
    with tempfile.TemporaryDirectory() as working_directory, contextlib.chdir(working_directory):
        print_table(Timer(read_cpu_seconds if arguments.cpu_time else time.perf_counter, arguments.only), cwfid_root)


if __name__ == "__main__":
    main()
