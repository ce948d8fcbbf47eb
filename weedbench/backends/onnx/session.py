"""An ONNX Runtime session with the interface of a torch module."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from weedbench.errors import WeedbenchError
from weedbench.hardware import CUDA_PROVIDER, TENSORRT_PROVIDER, Hardware, HardwareUnavailableError
from weedbench.models.box_ops import detections_from
from weedbench.utils.extras import import_onnxruntime

onnxruntime = import_onnxruntime()

INPUT_NAME = "images"
LOG_SEVERITY_FATAL = 4  # errors are also raised as exceptions
TF32_VARIABLE = "NVIDIA_TF32_OVERRIDE"


class OnnxNetwork(nn.Module):
    def __init__(self, path: Path, hardware: Hardware) -> None:
        super().__init__()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = hardware.threads
        options.log_severity_level = LOG_SEVERITY_FATAL
        options.enable_mem_pattern = False  # memory patterns would double the working memory
        options.add_session_config_entry("session.force_spinning_stop", "1")  # torch needs the cores between calls
        self.provider = hardware.provider
        # A model that is loaded from bytes cannot reference external data files.
        content = path.read_bytes()
        if hardware.needs_symmetric_int8 and _has_asymmetric_quantization(content):
            raise WeedbenchError(
                f"{path} is quantized to asymmetric uint8, but TensorRT needs symmetric int8; "
                "repeat the run and the export with the TensorRT hardware profile, or use --hardware cpu-int8"
            )
        with _disable_tensorrt_tf32(self.provider):
            self.session = onnxruntime.InferenceSession(
                content, options, [self.provider], [_get_provider_options(hardware)], enable_fallback=False
            )
        if hardware.provider not in self.session.get_providers():
            raise HardwareUnavailableError(f"ONNX Runtime could not start its {hardware.provider}")

    def run_session(self, images: Tensor) -> list[Tensor]:
        """Run the model on each image, and return its raw outputs as batches."""
        feeds = ({INPUT_NAME: image.contiguous().numpy()} for image in images.detach().cpu().split(1))
        with _disable_tensorrt_tf32(self.provider):  # TensorRT builds an engine for each new input size
            image_outputs = [self.session.run(None, feed) for feed in feeds]
        return [
            torch.cat([torch.from_numpy(array) for array in arrays]).to(images.device)
            for arrays in zip(*image_outputs, strict=True)
        ]

    def forward(self, images: Tensor) -> Any:
        """Return the only output, or the detections of a model whose outputs are candidate boxes and scores."""
        outputs = self.run_session(images)
        return outputs[0] if len(outputs) == 1 else list(map(detections_from, *outputs))


def _get_provider_options(hardware: Hardware) -> dict[str, str]:
    options = {"device_id": hardware.device.partition(":")[2] or "0"} if hardware.is_cuda else {}
    if hardware.provider == CUDA_PROVIDER:
        options["use_tf32"] = "0"
    if hardware.provider == TENSORRT_PROVIDER and hardware.precision == "int8":
        options["trt_int8_enable"] = "True"
    return options


@contextmanager
def _disable_tensorrt_tf32(provider: str | None) -> Iterator[None]:
    """Disable TF32 through the environment, since TensorRT's provider has no option for it."""
    if provider != TENSORRT_PROVIDER:
        yield
        return
    previous_value = os.environ.get(TF32_VARIABLE)
    os.environ[TF32_VARIABLE] = "0"
    try:
        yield
    finally:
        if previous_value is None:
            del os.environ[TF32_VARIABLE]
        else:
            os.environ[TF32_VARIABLE] = previous_value


def _has_asymmetric_quantization(content: bytes) -> bool:
    import onnx

    graph = onnx.load_from_string(content).graph
    names = {name for node in graph.node if node.op_type == "DequantizeLinear" for name in node.input[2:]}
    zero_points = (tensor for tensor in graph.initializer if tensor.name in names)
    return any(
        tensor.data_type != onnx.TensorProto.INT8
        or onnx.external_data_helper.uses_external_data(tensor)  # never read another file
        or onnx.numpy_helper.to_array(tensor).any()
        for tensor in zero_points
    )
