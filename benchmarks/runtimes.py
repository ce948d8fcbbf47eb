"""Compare the fast path with ONNX Runtime, OpenVINO and torch.compile: seconds per 256×256 image, and to start.

Needs the onnx extra, the openvino package and a C++ compiler.

python benchmarks/runtimes.py [NETWORK ...]
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

import networks
import weedbench
from weedbench.backends.onnx.session import OnnxNetwork
from weedbench.hardware import resolve_hardware

Network = Callable[[Tensor], Tensor]

DEFAULT_NETWORKS = ("wranet", "nafnet", "unet")
IMAGE_SIZE = (256, 256)


def compile_with_torch(network: nn.Module) -> Network:
    """Compile in the fast path's memory format and precision, with frozen weights so that kernels are packed."""
    network.to(memory_format=torch.channels_last).requires_grad_(False)
    compiled = torch.compile(network, options={"freezing": True})
    autocast = resolve_hardware("cpu").autocast()
    return autocast(lambda images: compiled(images.contiguous(memory_format=torch.channels_last)))


def compile_with_openvino(onnx_path: Path) -> Network:
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    import openvino

    model = openvino.Core().compile_model(onnx_path, "CPU")
    return lambda images: model(images.numpy())[0]


def measure_runtime(create_network: Callable[[], Network], images: Tensor, export_seconds: float = 0) -> str:
    """Return a table cell with the latency and the start-up time, which includes `export_seconds`."""
    start = time.perf_counter()
    latency, _ = networks.time_inference(create_network(), images)
    inference_seconds = (networks.REPEAT_COUNT + 1) * latency
    startup_seconds = export_seconds + time.perf_counter() - start - inference_seconds
    return f"{latency:.2f} s after {startup_seconds:.0f} s"


def main() -> None:
    weedbench.retain_freed_memory()
    print("| | Fast path | ONNX Runtime | OpenVINO | torch.compile |\n|---|--:|--:|--:|--:|")
    images = networks.create_image_batch(*IMAGE_SIZE)
    for name in sys.argv[1:] or DEFAULT_NETWORKS:
        config = networks.resolve_network(name)
        network = networks.build_random_network(config)
        with tempfile.TemporaryDirectory() as directory:
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = directory
            onnx_path = Path(directory, "model.onnx")
            start = time.perf_counter()
            networks.export_network(network, config, onnx_path)
            export_seconds = time.perf_counter() - start
            cells = [
                measure_runtime(partial(weedbench.accelerate, network, "cpu"), images),
                measure_runtime(partial(OnnxNetwork, onnx_path, resolve_hardware("cpu-onnx")), images, export_seconds),
                measure_runtime(partial(compile_with_openvino, onnx_path), images, export_seconds),
                measure_runtime(partial(compile_with_torch, network), images),
            ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
