"""Time segmenters from a uint8 1296x966 frame to the full-size mask, in turns within one process.

Needs the ultralytics extra. The weights are random, which changes no time but that of YOLO's mask assembly: it
detects nothing, so its time is a lower bound.

python benchmarks/realtime.py [--hardware cpu-1] [--cpu-time]
"""

import argparse
import statistics
import time
from collections.abc import Callable

import numpy as np
import segmentation_models_pytorch as smp
import torch
from torch.nn import functional as F

import networks
import weedbench
from weedbench.data.sample import Pixels
from weedbench.hardware import Hardware, resolve_hardware
from weedbench.plugins.config import resolve_component
from weedbench.tasks import load_task
from weedbench.training.budget import Budget
from weedbench.training.setup import resolve_input_geometry
from weedbench_zoo.detectors.ultralytics_import import import_ultralytics

WIDTH = 1296
HEIGHT = 966
ROUND_COUNT = 9

Segment = Callable[[Pixels], object]


def create_predictor(text: str, hardware: Hardware) -> Segment:
    config = resolve_component("segmenter", text)
    network = networks.build_random_network(config)
    task = load_task("segmenter")
    geometry = resolve_input_geometry(task, network, config, Budget("standard"), (HEIGHT, WIDTH))
    return task.predictor(config, network, geometry, hardware, networks.CLASS_COUNT)


def create_stock_unet(hardware: Hardware) -> Segment:
    """Return smp's U-Net on MobileNetV2 at half size, as its user would call it."""
    network = smp.Unet("mobilenet_v2", encoder_weights=None, classes=networks.CLASS_COUNT).eval().to(hardware.device)

    @torch.inference_mode()
    def segment(frame: Pixels) -> Pixels:
        images = torch.from_numpy(frame).to(hardware.device).permute(2, 0, 1)[None] / 255
        logits = network(F.interpolate(images, (480, 640), mode="bilinear"))
        return F.interpolate(logits, frame.shape[:2], mode="bilinear").max(1).indices[0].byte().cpu().numpy()

    return segment


def create_yolo(hardware: Hardware) -> Segment:
    model = import_ultralytics().YOLO("yolo11n-seg.yaml")
    return lambda frame: model.predict(frame, imgsz=640, device=hardware.device, retina_masks=True, verbose=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hardware", default="cpu-1")
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, for a loaded machine")
    arguments = parser.parse_args()
    weedbench.retain_freed_memory()
    hardware = resolve_hardware(arguments.hardware)
    frame = np.array(weedbench.create("dataset", "demo", width=WIDTH, height=HEIGHT).samples()[0].image)
    segmenters = {
        f"`{text}`": create_predictor(text, hardware)
        for text in ("steadynet-lite", "steadynet", "smp-unet:encoder=mobilenetv2_100")
    }
    segmenters["smp's U-Net on MobileNetV2, stock"] = create_stock_unet(hardware)
    segmenters["YOLO11n-seg at 640 pixels, stock"] = create_yolo(hardware)
    functions = [lambda segment=segment: segment(frame) for segment in segmenters.values()]
    functions[-1]()  # Ultralytics sets the thread count at its first prediction
    torch.set_num_threads(hardware.threads)
    durations = networks.time_interleaved(
        functions, ROUND_COUNT, time.process_time if arguments.cpu_time else time.perf_counter
    )
    medians = list(map(statistics.median, durations))
    print(f"{hardware.fingerprint['name']}, {hardware.precision}, torch {torch.__version__}\n")
    print("| Segmenter | ms | Against `steadynet-lite` |\n|---|--:|--:|")
    for name, seconds in zip(segmenters, medians, strict=True):
        print(f"| {name} | {1000 * seconds:.0f} | {seconds / medians[0]:.1f}x |")


if __name__ == "__main__":
    main()
