"""Append the cost of every built-in network on each CPU profile to benchmarks/costs.csv. Needs the onnx extra.

    python benchmarks/costs.py [PROFILE ...]

Each network has random weights and processes one 256×256 image without tiling. Existing rows are not measured again.
"""

import csv
import sys
from pathlib import Path

import weedbench
from weedbench.plugins.registry import get_registry
from weedbench.results.formatting import format_csv
from weedbench.task_specs import TASK_SPECS, TaskSpec

TABLE_PATH = Path(__file__).with_suffix(".csv")
PROFILES = ("cpu", "cpu-1", "cpu-onnx", "cpu-int8")
COLUMNS = ["hardware", "precision", "params", "macs", "peak_memory_mib", "latency_ms", "latency_p95_ms", "timings"]
IMAGE_SIZE = 256


def measure_network(task: TaskSpec, name: str, profile: str) -> dict[str, object]:
    label = f"{name}:crop={IMAGE_SIZE}" if task.kind in ("detector", "classifier") else name
    table = weedbench.profile(**{task.flag: label}, size=(IMAGE_SIZE, IMAGE_SIZE), hardware=profile)
    return {"kind": task.kind, "name": name, "profile": profile, **table[COLUMNS].to_dict("records")[0]}


def main() -> None:
    rows = list(csv.DictReader(TABLE_PATH.read_text("utf-8").splitlines())) if TABLE_PATH.exists() else []
    existing_keys = {(row["kind"], row["name"], row["profile"]) for row in rows}
    pending = [
        (task, component.name, profile)
        for profile in sys.argv[1:] or PROFILES
        for task in TASK_SPECS.values()
        for component in get_registry().list_components(task.kind)
        if not component.passthrough and (task.kind, component.name, profile) not in existing_keys
    ]
    for task, name, profile in pending:
        try:
            rows.append(measure_network(task, name, profile))
        except weedbench.WeedbenchError as error:  # some detectors cannot be exported to ONNX
            print(f"{name} on {profile}: {error}", flush=True)
            continue
        TABLE_PATH.write_text(format_csv(rows), "utf-8")
        print(f"{name} on {profile}: {rows[-1]['latency_ms']} ms", flush=True)


if __name__ == "__main__":
    main()
