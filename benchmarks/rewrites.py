"""Time networks with each rewrite of the fast path on and off, at the tile sizes of a 1296x966 frame.

python benchmarks/rewrites.py [--hardware cpu-1] [--precision float32] [--cpu-time] [REWRITE ...]
"""

import argparse
import statistics
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from unittest.mock import patch

import torch
from torch import nn
from torchvision.ops import DeformConv2d

import networks
import weedbench
from weedbench.backends.torch import optimization
from weedbench.hardware import Hardware, resolve_hardware

ROUND_COUNT = 3
TILE_SIZES = {"wranet": (444, 336), "unet": (656, 496), "steadynet-lite": (544, 416)}
PATCH_SIZES = {"wranet": 256, "unet": 256, "steadynet": 320}  # of the one image in a training step


class StockConv(nn.Conv2d):
    """The fast path verifies a rewritten layer against its base class, so a replacement must be a subclass."""


def disable_layer_rewrite(layer_class: type[nn.Module]) -> AbstractContextManager[object]:
    return patch.dict(optimization.COMMON_REWRITES, {layer_class: layer_class})


# By rewrite: a function that disables it, and the networks that it applies to.
INFERENCE_REWRITES = {
    "deformable": (lambda: disable_layer_rewrite(DeformConv2d), ["wranet"]),
    "instance-norm": (lambda: disable_layer_rewrite(nn.InstanceNorm2d), ["wranet"]),
    "winograd": (lambda: patch.object(optimization, "replace_with_winograd"), ["wranet", "unet"]),
    "norm-folding": (lambda: patch.object(optimization, "fold_batch_norms"), ["unet", "steadynet-lite"]),
}
TRAINING_REWRITES = {
    "shifted-gradient": (lambda: patch.object(optimization, "ShiftedGradientConv", StockConv), ["wranet", "unet"]),
    "depthwise-gradient": (lambda: patch.object(optimization, "LargeDepthwiseConv", StockConv), ["steadynet"]),
}


def prepare_inference(name: str, hardware: Hardware) -> Callable[[], object]:
    network = networks.build_random_network(networks.resolve_network(name))
    optimized = optimization.optimize_for_inference(network, hardware)
    assert optimized.is_optimized
    images = networks.create_image_batch(*TILE_SIZES[name])
    return torch.inference_mode()(lambda: optimized(images))


def prepare_training(name: str, hardware: Hardware) -> Callable[[], object]:
    network = networks.build_random_network(networks.resolve_network(name))
    optimized = optimization.optimize_for_training(network, hardware)
    assert optimized.is_optimized
    images = networks.create_image_batch(PATCH_SIZES[name], PATCH_SIZES[name])
    return lambda: optimized(images).square().mean().backward()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rewrites", nargs="*", default=[*INFERENCE_REWRITES, *TRAINING_REWRITES])
    parser.add_argument("--hardware", default="cpu-1")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, for a loaded machine")
    arguments = parser.parse_args()
    weedbench.retain_freed_memory()
    hardware = resolve_hardware(arguments.hardware, arguments.precision)
    torch.set_num_threads(hardware.threads)
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    print(f"{hardware.fingerprint['name']}, {hardware.precision}, torch {torch.__version__}\n")
    print("| Rewrite | Network | Slowdown without it |\n|---|---|--:|")
    for rewrite in arguments.rewrites:
        disable_rewrite, names = (INFERENCE_REWRITES | TRAINING_REWRITES)[rewrite]
        prepare = prepare_inference if rewrite in INFERENCE_REWRITES else prepare_training
        for name in names:
            functions = []
            for context in (nullcontext(), disable_rewrite()):
                with context:
                    functions.append(prepare(name, hardware))
            on, off = map(statistics.median, networks.time_interleaved(functions, ROUND_COUNT, clock))
            print(f"| {rewrite} | `{name}` | {off / on:.2f}x ({1000 * on:.0f} to {1000 * off:.0f} ms) |", flush=True)


if __name__ == "__main__":
    main()
