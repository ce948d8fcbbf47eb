"""Atomic export of a bundle to a directory."""

import logging
import shutil
import tempfile
from pathlib import Path

import msgspec
from msgspec.structs import replace

from weedbench.deployment.bundle import BUNDLE_FILENAME
from weedbench.deployment.components import ComponentLoader
from weedbench.deployment.pipeline_export import export_pipeline_model
from weedbench.deployment.schema import BUNDLE_FORMAT, BundleStep
from weedbench.errors import InvalidFileError, WeedbenchError
from weedbench.models.factory import get_input_constraints
from weedbench.tasks import load_task
from weedbench.utils.extras import require_onnx
from weedbench.utils.files import write_json
from weedbench.utils.hashing import hash_file

logger = logging.getLogger(__name__)


def write_bundle(loader: ComponentLoader, output_directory: Path, include_onnx: bool) -> None:
    """Write the loader's bundle to `output_directory`, which must be absent or empty. A failure writes nothing."""
    if output_directory.exists() and (not output_directory.is_dir() or any(output_directory.iterdir())):
        raise InvalidFileError(output_directory, "the output directory already exists; remove it or pass another --out")
    bundle = loader.bundle
    output_directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(suffix=".partial", prefix=".", dir=output_directory.parent) as temporary_directory:
        staging_directory = Path(temporary_directory, "bundle")
        staging_directory.mkdir()
        for name, path in bundle.paths.items():
            shutil.copyfile(path, staging_directory / name)
        # The model is exported first, since its export is the most likely to fail.
        reversed_steps = [
            _export_step(step, loader, staging_directory, include_onnx) for step in reversed(bundle.manifest.steps)
        ]
        steps = reversed_steps[::-1]
        pipeline_onnx = bundle.manifest.pipeline_onnx
        if include_onnx and pipeline_onnx is None:
            pipeline_onnx = export_pipeline_model(bundle.manifest, steps, staging_directory)
        checksums = {path.name: hash_file(path) for path in sorted(staging_directory.iterdir())}
        manifest = replace(
            bundle.manifest, format=BUNDLE_FORMAT, steps=steps, pipeline_onnx=pipeline_onnx, files=checksums
        )
        write_json(staging_directory / BUNDLE_FILENAME, msgspec.to_builtins(manifest), indent=1)
        if output_directory.exists():
            output_directory.rmdir()
        staging_directory.rename(output_directory)


def _export_step(step: BundleStep, loader: ComponentLoader, directory: Path, include_onnx: bool) -> BundleStep:
    """Return `step` with its input constraints and, if `include_onnx`, an ONNX model written to `directory`."""
    if step.onnx is not None:
        return step
    _, source = loader.find_code(step)
    step = replace(step, source=loader.get_source_digest(step), built_in=source is None)
    if step.weights is None:
        return step
    assert step.framing is not None
    network = loader.load_network(step)
    constraints = get_input_constraints(network)  # lets an ONNX model run without the network's code
    if not include_onnx:
        return replace(step, input=constraints)
    onnx_path = (directory / step.weights).with_suffix(".onnx")
    try:
        require_onnx()
        logger.info("exporting %s to ONNX", step.label)
        checks = load_task(step.kind).export_onnx(network, loader.resolve_config(step), step.framing, onnx_path)
    except WeedbenchError as error:
        raise WeedbenchError(f"{error}\nNothing was written. --no-onnx writes a bundle that runs on torch.") from error
    return replace(step, input=constraints, onnx=onnx_path.name, checks=checks)
