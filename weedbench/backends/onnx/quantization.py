"""Static int8 quantization of an ONNX model."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import onnx
from torch import Tensor

from weedbench.backends.onnx.export import silence_onnx_tools
from weedbench.backends.onnx.session import INPUT_NAME
from weedbench.utils.extras import import_onnxruntime
from weedbench.utils.files import write_atomically

import_onnxruntime()  # must precede the import of any of its submodules
from onnxruntime import quantization  # noqa: E402

QUANTIZED_OPERATORS = ["Conv", "Relu", "MaxPool", "Concat", "Resize", "Add"]
ASYMMETRIC_OPTIONS = {
    "activation_type": quantization.QuantType.QUInt8,
    "reduce_range": True,  # with full 8-bit weights, sums saturate on processors without VNNI
}
SYMMETRIC_OPTIONS = {
    "activation_type": quantization.QuantType.QInt8,
    "extra_options": {
        "ActivationSymmetric": True,
        "QuantizeBias": False,  # TensorRT does not dequantize int32
        "AddQDQPairToWeight": True,  # it quantizes float32 weights itself
        "DedicatedQDQPair": True,  # and fuses each pair into a single consumer
    },
}


class _CalibrationReader(quantization.CalibrationDataReader):
    def __init__(self, images: Iterable[Tensor]) -> None:
        self.feeds = ({INPUT_NAME: image.contiguous().numpy()} for image in images)

    def get_next(self) -> Any:
        return next(self.feeds, None)


def quantize_onnx_model(source: Path, images: Iterable[Tensor], path: Path, symmetric: bool = False) -> None:
    """Quantize the model at `source` and write it to `path`. `images` calibrate the activation ranges.

    `symmetric` selects the form that TensorRT accepts: signed int8 with zero points of 0.
    """
    with tempfile.TemporaryDirectory() as directory, write_atomically(path) as temporary_path, silence_onnx_tools():
        quantized_path = Path(directory, "int8.onnx")
        quantization.quantize_static(
            source,
            quantized_path,
            _CalibrationReader(images),
            op_types_to_quantize=QUANTIZED_OPERATORS,
            nodes_to_exclude=_list_excluded_nodes(onnx.load(source).graph.node),
            per_channel=True,
            **(SYMMETRIC_OPTIONS if symmetric else ASYMMETRIC_OPTIONS),
        )
        temporary_path.write_bytes(quantized_path.read_bytes())


def _list_excluded_nodes(nodes: Sequence[Any]) -> list[str]:
    """List the nodes that are not between two convolutions, since quantizing them would round the input or output."""
    downstream_of_conv: set[str] = set()
    for node in nodes:
        if node.op_type == "Conv" or downstream_of_conv.intersection(node.input):
            downstream_of_conv.update(node.output)
    upstream_of_conv: set[str] = set()
    for node in reversed(nodes):
        if node.op_type == "Conv" or upstream_of_conv.intersection(node.output):
            upstream_of_conv.update(node.input)
    inner_tensors = downstream_of_conv & upstream_of_conv
    return [node.name for node in nodes if inner_tensors.isdisjoint(node.output)]
