"""Export every built-in deblurrer and segmenter, YOLOv4, SSD and Faster R-CNN, each checked at two sizes.

python benchmarks/exports.py [NAME ...]
"""

import sys
import tempfile
import time
from pathlib import Path

import networks
import weedbench
from weedbench.plugins.config import resolve_component
from weedbench.plugins.registry import get_registry


def list_components(names: list[str]) -> list[weedbench.Component]:
    """List the exportable components called `names`, or all of them if `names` is empty."""
    registry = get_registry()
    components = [
        *(component for component in registry.list_components("deblurrer") if not component.passthrough),
        *registry.list_components("segmenter"),
        *(registry.get_component("detector", name) for name in ("yolov4", "yolov4-tiny", "ssd", "faster-rcnn")),
    ]
    return [component for component in components if not names or component.name in names]


def main() -> None:
    exit_status = 0
    for component in list_components(sys.argv[1:]):
        config = resolve_component(component.kind, component.name)
        start = time.perf_counter()
        with tempfile.TemporaryDirectory() as directory:
            try:
                network = networks.build_random_network(config)
                checks = networks.export_network(network, config, Path(directory, "model.onnx"))
                result = f"relative error {max(check['relative_error'] for check in checks):.0e}"
            except weedbench.WeedbenchError as error:
                result = str(error)
                exit_status = 1
        print(f"{component.name:16}{time.perf_counter() - start:5.0f} s  {result}", flush=True)
    sys.exit(exit_status)


if __name__ == "__main__":
    main()
