"""Export of a torch network to an ONNX model, verified against the network."""

import contextlib
import copy
import io
import logging
import re
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from weedbench.backends.onnx.session import INPUT_NAME, OnnxNetwork
from weedbench.backends.onnx.traceable import ExportAdapter, get_export_function
from weedbench.errors import WeedbenchError, format_error_location
from weedbench.hardware import DEFAULT_ONNX_CPU, Hardware
from weedbench.models.factory import PaddedNetwork, get_band_count, get_input_constraints, round_up_input_size
from weedbench.utils.files import write_atomically

OPSET = 19  # the first with a deformable convolution
TRACED_SIZE = (416, 448)
VERIFIED_SIZES = ((67, 101), (44, 530))
TOLERANCE = 1e-3  # relative to the largest output value
MAX_UNMATCHED_FRACTION = 0.03  # of a detector's candidates


def export_onnx_model(
    network: nn.Module,
    path: Path,
    description: str,
    output_names: Sequence[str] | None = None,
    fixed_size: int | None = None,
) -> list[dict[str, Any]]:
    """Write an ONNX model for one image of any valid size, or of `fixed_size` squared.

    Returns the relative error against torch on two other inputs. `description` names the network in errors.
    """
    generator = torch.Generator().manual_seed(0)
    sizes = (
        [round_up_input_size(network, fixed_size or length) for length in size]
        for size in (TRACED_SIZE, *VERIFIED_SIZES)
    )
    band_count = get_band_count(network)
    traced_input, *verified_inputs = (torch.rand(1, band_count, *size, generator=generator) for size in sizes)
    multiple = getattr(network, "size_multiple", 1)
    dynamic_axes = {} if fixed_size else {2: _create_axis("height", multiple), 3: _create_axis("width", multiple)}
    with write_atomically(path) as temporary_path, torch.no_grad():
        try:
            with silence_onnx_tools():
                program = torch.onnx.export(
                    ExportAdapter(network).eval(),
                    (traced_input,),
                    input_names=[INPUT_NAME],
                    output_names=output_names,
                    opset_version=OPSET,
                    dynamic_shapes=(dynamic_axes,),
                    dynamo=True,
                    verbose=False,
                )
            assert program is not None
            for node in program.model.graph:
                node.metadata_props.clear()  # stack traces, which hold local paths
            program.save(temporary_path, external_data=False)
            exported = OnnxNetwork(temporary_path, DEFAULT_ONNX_CPU)
            return [_verify_outputs(exported, network, images) for images in verified_inputs]
        except Exception as error:  # the exporter and the runtime raise many types
            raise WeedbenchError(f"{description} cannot be exported to ONNX: {_format_root_cause(error)}") from error


def convert_to_onnx_runtime(network: nn.Module, hardware: Hardware) -> nn.Module:
    """Return a float32 copy of `network` that runs on ONNX Runtime and takes any size."""
    if hardware.precision == "int8":
        raise WeedbenchError("int8 needs training images: run with precision='int8', then call weedbench.load")
    network = copy.deepcopy(network.net if isinstance(network, PaddedNetwork) else network).cpu()
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "model.onnx")
        export_onnx_model(network, path, f"the network {type(network).__name__!r}")
        exported = OnnxNetwork(path, hardware)
    vars(exported).update(get_input_constraints(network))
    return PaddedNetwork(exported)


def _create_axis(name: str, multiple: int) -> Any:
    return torch.export.Dim.DYNAMIC if multiple == 1 else multiple * torch.export.Dim(f"{name}_by_{multiple}")


def _verify_outputs(exported: OnnxNetwork, network: nn.Module, images: Tensor) -> dict[str, Any]:
    size = f"{images.shape[3]}x{images.shape[2]}"
    actual = exported.run_session(images)
    expected = tree_leaves(get_export_function(network)(images))
    if [output.shape for output in actual] != [output.shape for output in expected]:
        error = torch.inf
    elif hasattr(network, "candidates"):
        error = compare_candidates(_join_outputs(actual, expected), _join_outputs(expected, expected))
    else:
        errors = [(left - right).abs().max() / right.abs().max() for left, right in zip(actual, expected, strict=True)]
        error = torch.stack(errors).max().item()
    if not error <= TOLERANCE:
        raise WeedbenchError(f"at {size} the ONNX model differs from torch; does the network branch on the input size?")
    return {"size": size, "relative_error": error}


def _join_outputs(outputs: Sequence[Tensor], expected: Sequence[Tensor]) -> Tensor:
    """Return one row per candidate, with its box and its scores relative to the largest values in `expected`."""
    return torch.cat([output[0] / scale.abs().max() for output, scale in zip(outputs, expected, strict=True)], 1)


def compare_candidates(actual: Tensor, expected: Tensor) -> float:
    """Return the largest distance from an expected row to the nearest actual one, without a few unmatched rows.

    Where a network ranks or suppresses proposals, rounding reorders them and may replace some.
    """
    distances = torch.cat([torch.cdist(rows, actual, p=torch.inf).amin(1) for rows in expected.split(256)])
    is_unmatched = distances > TOLERANCE
    if is_unmatched.float().mean() <= MAX_UNMATCHED_FRACTION:
        distances = distances[~is_unmatched]
    return distances.max().item() if actual.isfinite().all() else torch.inf


def _format_root_cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    if operator := re.search(r"No ONNX function found for <OpOverload\(op='([\w.]+)'", str(error)):
        return f"ONNX does not support the operator {operator[1]}"
    text = format_error_location(error)
    return text if "\n" not in text else f"{text.splitlines()[0]} {text[text.rfind('(in ') :]}"


@contextlib.contextmanager
def silence_onnx_tools() -> Iterator[None]:
    """Suppress the exporter's and the quantizer's output, which includes whole graphs when they fail."""
    previous_level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    # The quantizer calls logging.warning(), which would otherwise give the root logger a permanent handler.
    logging.root.addHandler(handler := logging.NullHandler())
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.root.removeHandler(handler)
        logging.disable(previous_level)
