"""Composition of exported networks into one ONNX model from a uint8 frame to a class mask.

The operators around each network are those of `Predictor.prepare_input` and of the dense predictors, without tiling.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, compose, helper, numpy_helper

from weedbench.models.input_geometry import InputGeometry

FRAME_NAME = "frame"
MASK_NAME = "mask"
SPATIAL_AXES = [2, 3]


@dataclass(frozen=True)
class ExportedNetwork:
    path: Path
    geometry: InputGeometry
    constraints: Mapping[str, Any]  # from `get_input_constraints`


def write_pipeline_model(
    path: Path,
    deblurrers: Sequence[ExportedNetwork],
    segmenter: ExportedNetwork,
    band_count: int,
    metadata: dict[str, str],
) -> None:
    """Write a model from a height x width x `band_count` frame of any size to a height x width mask, both uint8."""
    graph = _GraphBuilder()
    frame_size = graph.add_node("Shape", FRAME_NAME, end=2)
    planes = graph.add_node("Unsqueeze", graph.add_node("Transpose", FRAME_NAME, perm=[2, 0, 1]), [0])
    levels = graph.add_node("Cast", planes, to=TensorProto.FLOAT)
    for deblurrer in deblurrers:
        restored = graph.add_node("Clip", _apply_network(graph, deblurrer, levels, frame_size), 0.0, 1.0)
        levels = graph.add_node("Round", graph.add_node("Mul", restored, 255.0))
    logits = _apply_network(graph, segmenter, levels, frame_size)
    labels = graph.add_node("ArgMax", graph.add_node("Squeeze", logits, [0]), axis=0, keepdims=0)
    graph.nodes.append(helper.make_node("Cast", [labels], [MASK_NAME], to=TensorProto.UINT8))

    model = graph.build_model(
        helper.make_tensor_value_info(FRAME_NAME, TensorProto.UINT8, ["height", "width", band_count]),
        helper.make_tensor_value_info(MASK_NAME, TensorProto.UINT8, ["height", "width"]),
    )
    helper.set_model_props(model, metadata)
    path.write_bytes(model.SerializeToString())


class _GraphBuilder:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self._initializers: list[TensorProto] = []
        self._value_infos: list[onnx.ValueInfoProto] = []
        self._opsets: dict[str, int] = {}
        self._ir_version = 0

    def add_node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Append a node, and return its output's name. An input is the name of a value, or else a constant."""
        name = f"{operator}_{len(self.nodes)}"
        input_names = [value if isinstance(value, str) else self._add_constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, input_names, [name], name, **attributes))
        return name

    def add_model(self, path: Path, input_name: str) -> str:
        """Append the nodes of a model with one input and one output, and return the output's name."""
        prefix = f"network_{len(self.nodes)}/"
        model = compose.add_prefix(onnx.load_from_string(path.read_bytes()), prefix, inplace=True)
        graph = model.graph
        value_infos = [*graph.input, *graph.value_info]
        for value_info in value_infos:  # equal symbolic names would declare the sizes in two networks equal
            for dimension in value_info.type.tensor_type.shape.dim:
                if dimension.dim_param:
                    dimension.dim_param = prefix + dimension.dim_param
        self.nodes += [helper.make_node("Identity", [input_name], [graph.input[0].name]), *graph.node]
        self._initializers += graph.initializer
        self._value_infos += value_infos
        self._opsets |= {opset.domain: opset.version for opset in model.opset_import}
        self._ir_version = max(self._ir_version, model.ir_version)
        return graph.output[0].name

    def build_model(self, model_input: onnx.ValueInfoProto, model_output: onnx.ValueInfoProto) -> onnx.ModelProto:
        graph = helper.make_graph(
            self.nodes, "pipeline", [model_input], [model_output], self._initializers, value_info=self._value_infos
        )
        opsets = [helper.make_opsetid(domain, version) for domain, version in self._opsets.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=self._ir_version, producer_name="weedbench")

    def _add_constant(self, value: Any) -> str:
        name = f"constant_{len(self._initializers)}"
        array = np.array(value, np.float32) if type(value) is float else np.array(value)
        self._initializers.append(numpy_helper.from_array(array, name))
        return name


def _apply_network(graph: _GraphBuilder, network: ExportedNetwork, levels: str, frame_size: str) -> str:
    """Apply `network` to a 1 x C x H x W batch from 0 to 255, and return its output at `frame_size`."""
    geometry = network.geometry
    if not geometry.resize and geometry.scale == 1:
        return _apply_with_padding(graph, network, graph.add_node("Div", levels, 255.0), frame_size)
    size = _compute_scaled_size(graph, geometry, frame_size)
    # Like torch's resizing of uint8, the width comes first, and each pass is rounded half up.
    for pass_size in (graph.add_node("Where", [True, False], frame_size, size), size):
        resized = _resize_maps(graph, levels, pass_size, antialias=bool(geometry.resize) or geometry.scale < 1)
        levels = graph.add_node("Floor", graph.add_node("Add", resized, 0.5))
    output = _apply_with_padding(graph, network, graph.add_node("Div", levels, 255.0), size)
    return _resize_maps(graph, output, frame_size, antialias=bool(geometry.resize) or geometry.scale > 1)


def _compute_scaled_size(graph: _GraphBuilder, geometry: InputGeometry, frame_size: str) -> str:
    """Compute `geometry.get_size`. Like Python's `round`, Round takes ties to even."""
    if geometry.resize:
        return graph.add_node("Identity", [geometry.resize, geometry.resize])
    size = graph.add_node("Mul", graph.add_node("Cast", frame_size, to=TensorProto.DOUBLE), np.float64(geometry.scale))
    return graph.add_node("Max", graph.add_node("Cast", graph.add_node("Round", size), to=TensorProto.INT64), 1)


def _resize_maps(graph: _GraphBuilder, maps: str, size: str, antialias: bool) -> str:
    """Resize bilinearly like torch, which gives no weight to positions outside the image."""
    shape = graph.add_node("Concat", graph.add_node("Shape", maps, end=2), size, axis=0)
    return graph.add_node("Resize", maps, "", "", shape, mode="linear", antialias=antialias, exclude_outside=antialias)


def _apply_with_padding(graph: _GraphBuilder, network: ExportedNetwork, images: str, size: str) -> str:
    """Pad like `pad_input`, apply the network, and crop its output to `size`."""
    multiple = network.constraints.get("size_multiple", 1)
    min_size = network.constraints.get("min_size", 1)
    if multiple == min_size == 1:
        return graph.add_model(network.path, images)
    numerator = graph.add_node("Add", graph.add_node("Max", size, min_size), multiple - 1)
    padded_size = graph.add_node("Mul", graph.add_node("Div", numerator, multiple), multiple)
    padding = graph.add_node("Sub", padded_size, size)
    pads = graph.add_node("Concat", [0] * 6, padding, axis=0)  # four leading pads, then four trailing ones
    if (pad_value := network.constraints.get("pad_value")) is not None:
        images = graph.add_node("Pad", images, pads, float(pad_value))
    else:
        # Reflection needs a padding below the size on both axes. One of the two Pad nodes adds nothing.
        is_below_size = graph.add_node("Cast", graph.add_node("Less", padding, size), to=TensorProto.INT64)
        reflected_pads = graph.add_node("Mul", pads, graph.add_node("ReduceMin", is_below_size))
        images = graph.add_node("Pad", images, reflected_pads, mode="reflect")
        images = graph.add_node("Pad", images, graph.add_node("Sub", pads, reflected_pads), mode="edge")
    return graph.add_node("Slice", graph.add_model(network.path, images), [0, 0], size, SPATIAL_AXES)
