"""Publish a segmenter's weights on each dataset of the benchmark, as bundles in float16.

python scripts/publish_weights.py steadynet-lite               # weights/steadynet-lite-DATASET
python scripts/publish_weights.py steadynet-lite --reference   # weights/reference-DATASET, and their checksums
"""

import os
import re
import shutil
import tempfile
from pathlib import Path

import click
import msgspec
from msgspec.structs import replace

import weedbench
from weedbench.deployment.bundle import BUNDLE_FILENAME, read_manifest
from weedbench.models.checkpoint import convert_to_float16
from weedbench.results.benchmark import (
    DEFINITION_VARIABLE,
    PIPELINE_TRACK,
    TRAINING_VARIANTS,
    BenchmarkDataset,
    get_built_in_definition_path,
    load_benchmark,
)
from weedbench.results.membership import find_membership
from weedbench.results.schema import Record
from weedbench.results.store import ResultStore
from weedbench.utils.files import slugify, write_atomically, write_json
from weedbench.utils.hashing import hash_file

CHECKPOINT_FILENAME = "model.safetensors"


@click.command(help=__doc__.partition("\n")[0])
@click.argument("segmenter")
@click.option("--reference", is_flag=True, help="Publish the sharp-trained weights as the reference segmenters.")
@click.option("--seed", default=0, show_default=True, help="The training seed.")
@click.option("--data", multiple=True, metavar="NAME", help="Publish only this dataset.  [default: all]")
@click.option("--records", default="leaderboards", show_default=True, help="The results directory.")
@click.option("--out", type=Path, default="weights", show_default=True, help="The directory of published weights.")
def publish_weights(segmenter, reference, seed, data, records, out):
    benchmark = load_benchmark()
    store = ResultStore.from_path(records)
    variant = "sharp" if reference else TRAINING_VARIANTS[0]
    try:
        datasets = [benchmark.get_dataset(name) for name in data] or benchmark.datasets
        selected_records = [find_record(store, dataset, segmenter, variant, seed) for dataset in datasets]
        for dataset, record in zip(datasets, selected_records, strict=True):
            if reference and (dataset.reference.sha256 or dataset.reference.segmenter != segmenter):
                raise click.ClickException(
                    f"the definition of {dataset.name} needs reference.segmenter = {segmenter!r} and an empty "
                    "reference.sha256; replacing a published reference needs a new version of the benchmark"
                )
            name = Path(dataset.reference.file).parent if reference else slugify(f"{segmenter}-{dataset.name}")
            path = write_float16_bundle(record, store, out / name)
            if reference:
                write_reference_checksum(dataset, hash_file(path))
            click.echo(f"{path}: {path.stat().st_size / 1e6:.1f} MB, from {record.run}")
    except weedbench.WeedbenchError as error:
        raise click.ClickException(str(error)) from error


def find_record(store: ResultStore, dataset: BenchmarkDataset, segmenter: str, variant: str, seed: int) -> Record:
    """Return the newest record of `segmenter` alone. One with the training blur is preferred, for its scores."""
    benchmark = load_benchmark()
    matches = [
        record
        for record in store.read_records(dataset.name)
        if (membership := find_membership(record, benchmark))
        and membership.track == PIPELINE_TRACK
        and variant in membership.training_variants
        and (record.spec.model.label, record.spec.seed) == (segmenter, seed)
        and not (record.spec.deblurrer or record.spec.preprocess)
    ]
    if not matches:
        command = f"weedbench benchmark --seg {segmenter} --train {variant} --seed {seed} --data {dataset.name}"
        raise click.ClickException(f"{store.directory} has no such record; run: {command}")
    newest = max(matches, key=lambda record: record.created)
    preferred_records = (
        record
        for record in matches
        if record.networks["model"].sha256 == newest.networks["model"].sha256
        and (record.spec.sides.test, record.spec.blur.label) == ("blurred", benchmark.train_blur.label)
    )
    return next(preferred_records, newest)


def write_float16_bundle(record: Record, store: ResultStore, directory: Path) -> Path:
    """Write the record's bundle into `directory`, replacing its files, and return the checkpoint's path."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        bundle = weedbench.export(record.run, out=temporary_directory, onnx=False, records=store.directory)
        convert_to_float16(bundle / CHECKPOINT_FILENAME)
        manifest = read_manifest(bundle)
        manifest = replace(manifest, files={name: hash_file(bundle / name) for name in manifest.files})
        write_json(bundle / BUNDLE_FILENAME, msgspec.to_builtins(manifest), indent=1)
        shutil.copytree(bundle, directory, dirs_exist_ok=True)
    return directory / CHECKPOINT_FILENAME


def write_reference_checksum(dataset: BenchmarkDataset, sha256: str) -> None:
    path = Path(os.environ.get(DEFINITION_VARIABLE) or get_built_in_definition_path())
    pattern = rf'(reference\.file = "{re.escape(dataset.reference.file)}"\nreference\.sha256 = )""'
    text, count = re.subn(pattern, rf'\1"{sha256}"', path.read_text())
    if count != 1:
        raise click.ClickException(f'{path}: set reference.sha256 = "{sha256}" for {dataset.name}')
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text)


if __name__ == "__main__":
    publish_weights()
