"""A fuzzer of the annotation parsers: `python -m tests.zoo.datasets.directory.formats.fuzzing SEED COUNT`.

It mutates valid label files and checks each dataset under a memory and a CPU time limit. It prints each input that
raises anything but a deliberate WeedbenchError, and then exits with status 1.
"""

import copy
import json
import random
import re
import resource
import signal
import sys
import tempfile
import traceback
from pathlib import Path

import weedbench
from tests.support.annotations import WEED_POLYGON
from tests.support.files import write_random_image, write_text
from tests.zoo.datasets.directory.formats.writers import create_coco_content, encode_png

MEMORY_LIMIT_BYTES = 2 * 2**30
CPU_SECONDS_PER_INPUT = 20

COCO = create_coco_content(
    [
        {"bbox": [4, 6, 20, 12], "segmentation": [WEED_POLYGON], "iscrowd": 0, "attributes": {"rotation": 0}},
        {"bbox": [0, 5, 1, 5], "segmentation": {"size": [30, 40], "counts": [5, 5, 1190]}, "iscrowd": 1},
        {"category_id": 2, "segmentation": {"size": [30, 40], "counts": "55VU1"}},
    ]
)
LABELME = {
    "imagePath": "a.png",
    "imageWidth": 40,
    "imageHeight": 30,
    "flags": {"wet": False},
    "shapes": [
        {"label": "crop", "points": [[4, 6], [24, 6], [24, 18]], "group_id": 1, "shape_type": "polygon"},
        {"label": "crop", "points": [[9, 9], [12, 9]], "group_id": 1, "shape_type": "circle"},
        {"label": "__ignore__", "points": [[1, 2], [5, 6]], "shape_type": "rectangle"},
        {"label": "weed", "points": [[5, 7], [6, 7]], "shape_type": "mask", "mask": encode_png([[1, 1]])},
    ],
}
VOC = """<?xml version="1.0" encoding="utf-8"?>
<annotation>
<filename>a.png</filename>
<size><width>40</width><height>30</height></size>
<object><name>weed</name><difficult>0</difficult>
<bndbox><xmin>4</xmin><ymin>6</ymin><xmax>24</xmax><ymax>18</ymax></bndbox>
</object>
<object><name>crop</name><robndbox><cx>14</cx><cy>12</cy><w>9</w><h>5</h><angle>1</angle></robndbox></object>
</annotation>
"""
CVAT = """<annotations>
<meta><task><labels><label><name>weed</name><type>any</type></label></labels></task></meta>
<image id="0" name="a.png" width="40" height="30" subset="default">
<box label="weed" xtl="4" ytl="6" xbr="24" ybr="18" rotation="10" group_id="1"/>
<polygon label="weed" points="4,6;24,6;24,18" z_order="1" group_id="1"/>
<ellipse label="crop" cx="20" cy="15" rx="9" ry="4" rotation="45"/>
<mask label="crop" rle="0, 3, 2, 1" left="5" top="7" width="3" height="2"/>
<tag label="wet"/>
</image>
</annotations>
"""
TOML = """root = "."
name = "field"
format = "coco"
unlabelled = "skip"
images = "."
group = "[a-z]"
shares = [0.7, 0.1, 0.2]
seed = 1
[classes]
background = "soil"
weed = "dock"
1 = "beet"
"""
YAML = "train: images\nval: images\nkpt_shape: [1, 3]\nnames:\n  0: crop\n  1: weed\n"
# The first file of each dataset is mutated.
DATASETS = [
    {"all.json": COCO},
    {"all.json": create_coco_content([{"bbox": [4, 6, 20, 12], "attributes": {"rotation": 10}}])},
    {"all.json": create_coco_content([{"category_id": 2}])},
    {"a.json": LABELME},
    {"a.xml": VOC},
    {"annotations.xml": CVAT},
    {"a.txt": "0 0.1 0.2 0.6 0.2 0.6 0.6\n1 0.5 0.5 0.9 0.5 0.9 0.9\n", "classes.txt": "crop\nweed\n"},
    {"data.yaml": YAML, "a.txt": "1 0.5 0.5 0.2 0.2 0.5 0.5 2\n"},
    {"dataset.toml": TOML, "all.json": COCO},
]
NUMBERS = [0, -1, 1, 0.5, 255, 399, 10**4, 10**6, 1e8, 2**63, 10**400, 1e308, float("nan"), float("inf")]
STRINGS = ["", " ", "0", "²", "..", "/", "\0", "\ud800", "$x^$", "x" * 300, "9" * 5000, "ignore", "background", "mask"]
JSON_VALUES = [*NUMBERS, *STRINGS, None, True, [], {}, [[]], [None], [[1, 2], [3]], {"a": 1}]
TOKENS = [*map(str, NUMBERS), *STRINGS, "[]", "{}", "true", "*a", "&a [*a]", "[" * 2000, "<a>" * 2000, "a." * 2000]


def mutate_json(rng, content):
    """Replace, delete or duplicate one value."""
    locations = []

    def collect_locations(container):
        for key in container if isinstance(container, dict) else range(len(container)):
            locations.append((container, key))
            if isinstance(container[key], dict | list):
                collect_locations(container[key])

    collect_locations(content)
    container, key = rng.choice(locations)
    if rng.random() < 0.15 and len(locations) > 1:
        del container[key]
    else:
        other_container, other_key = rng.choice(locations)
        container[key] = copy.deepcopy(rng.choice([*JSON_VALUES, *[other_container[other_key]] * 8]))


def mutate_text(rng, text):
    """Replace one token or quoted value, or delete or duplicate one line."""
    if rng.random() < 0.2:
        lines = text.splitlines(keepends=True)
        lines[rng.randrange(len(lines))] *= rng.choice([0, 2])
        return "".join(lines) or text
    matches = list(re.finditer(rng.choice([r"[\w.]+", r"[\d.]+", r'"[^"]*"|\[.*\]']), text))
    start, end = rng.choice(matches).span() if matches else (0, 0)
    return text[:start] + rng.choice(TOKENS) + text[end:]


def mutate_bytes(rng, content):
    start = rng.randrange(len(content))
    end = start + rng.choice([0, 1, 1, 8, len(content)])
    return content[:start] + rng.choice([b"", rng.randbytes(1), bytes([rng.choice(content)])]) + content[end:]


def create_input(rng, content):
    method = rng.choice(["structure", "structure", "text", "bytes"])
    mutation_count = rng.choice([1, 1, 2, 3])
    if isinstance(content, dict):
        content = copy.deepcopy(content)
        if method == "structure":
            for _ in range(mutation_count):
                mutate_json(rng, content)
            return json.dumps(content).encode()
        content = json.dumps(content, indent=1)
    if method == "bytes":
        return mutate_bytes(rng, content.encode())
    for _ in range(mutation_count):
        content = mutate_text(rng, content)
    return content.encode(errors="backslashreplace")


def check_dataset(root):
    settings_path = root / "dataset.toml"
    return weedbench.check_data(settings_path if settings_path.exists() else root, cache=root.parent / "cache")


def is_clear_error(error):
    """Check for a deliberate error. The harness also wraps any crash of a builder in a plain WeedbenchError."""
    if isinstance(error, weedbench.InvalidFileError):
        return True
    return isinstance(error, weedbench.WeedbenchError) and (error.__cause__ is None or is_clear_error(error.__cause__))


def limit_resources():
    """Limit the memory beyond what the imported libraries map, which differs between their builds."""
    mapped_bytes = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped_bytes + MEMORY_LIMIT_BYTES, resource.RLIM_INFINITY))


def run_fuzzer(directory, seed, input_count):
    """Return the number of inputs that raised an unexpected exception."""
    roots = [directory / f"dataset{index}" for index in range(len(DATASETS))]
    for root, contents in zip(roots, DATASETS, strict=True):
        write_random_image(root / "a.png")
        for name, content in contents.items():
            write_text(root / name, content)
        problems = check_dataset(root).problems
        assert not any(problem.fatal for problem in problems), problems
    limit_resources()

    failure_count = 0
    for index in range(input_count):
        root = roots[index % len(roots)]
        name, content = next(iter(DATASETS[index % len(roots)].items()))
        mutated = create_input(random.Random(f"{seed} {index}"), content)
        (root / name).write_bytes(mutated)
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_PER_INPUT)  # the signal terminates the process
        try:
            for problem in check_dataset(root).problems:
                str(problem).encode()
        except Exception as error:
            if not is_clear_error(error):
                failure_count += 1
                print(f"input {index}, {name}: {mutated[:1500]!r}\n{traceback.format_exc(-4)}", flush=True)
    signal.setitimer(signal.ITIMER_PROF, 0)
    return failure_count


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        sys.exit(int(run_fuzzer(Path(directory), int(sys.argv[1]), int(sys.argv[2])) > 0))
