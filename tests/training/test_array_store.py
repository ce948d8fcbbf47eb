import errno
import io
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import weedbench
from weedbench import Deferred, Recipe, Sample
from weedbench.models.input_geometry import InputGeometry
from weedbench.tasks.restoration import RestorationPatchSampler
from weedbench.tasks.segmentation import SegmentationPatchSampler
from weedbench.training import array_store
from weedbench.training.array_store import ArrayStore
from weedbench.training.box_patches import BoxPatchSampler
from weedbench.training.examples import IMAGE_CACHE_BYTES, TrainingExample
from weedbench.training.patches import WholeImageSampler

IMAGE_COUNT = 6
SAMPLER_CLASSES = [SegmentationPatchSampler, RestorationPatchSampler, BoxPatchSampler, WholeImageSampler]
RUN_OPTIONS = {
    "data": "demo:images=12,width=48,height=48",
    "seg": "unet:width=4,batch=4",
    "scheme": "augmented-blurred",
    "steps": 6,
    "hardware": "cpu-1",  # weights are reproducible across processes only with the same thread count
    "precision": "float32",
}
KILLED_RUN = f"""
import os, signal, sys
import weedbench
from weedbench.training import array_store, examples, loop

array_store.MIN_FREE_BYTES = 0
examples.IMAGE_CACHE_BYTES = 0
loop.SAVE_EVERY_SECONDS = -1
run_step = loop.TrainingLoop._run_step

def run_step_or_kill(training_loop, images, targets, index):
    if index == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return run_step(training_loop, images, targets, index)

loop.TrainingLoop._run_step = run_step_or_kill
weedbench.run(**{RUN_OPTIONS!r}, out=sys.argv[1], cache=sys.argv[2])
"""


@pytest.fixture(autouse=True)
def _ignore_disk_reserve(monkeypatch):
    monkeypatch.setattr(array_store, "MIN_FREE_BYTES", 0)


@pytest.fixture
def store(tmp_path):
    with ArrayStore(tmp_path) as store:
        yield store


@pytest.fixture
def decoded_indices():
    return []


@pytest.fixture
def create_sampler(decoded_indices):
    """Return a function that creates a sampler whose in-memory cache holds two of the images."""

    def decode_image(index):
        decoded_indices.append(index)
        return np.random.default_rng(index).integers(256, size=(31 + index, 45, 3), dtype=np.uint8)

    def create(sampler_class=SegmentationPatchSampler, store=None, blur=None, preprocess=None):
        examples = []
        for index in range(IMAGE_COUNT):
            mask = np.random.default_rng(index).integers(3, size=(31 + index, 45), dtype=np.uint8)
            image = Deferred(decode_image, index)
            sample = Sample(str(index), image, mask=mask, boxes=[2, 3, 20, 25], labels=[0], label=index)
            sharp = sample if index % 2 else Sample("sharp", np.dstack([mask] * 3))
            examples.append(TrainingExample(sample, sharp, blur))
        return sampler_class(examples, InputGeometry(), IMAGE_CACHE_BYTES, preprocess, store)

    return create


def sample_batches(sampler):
    def sample_batch(seed):
        recipe = Recipe(warp=1.25 if seed % 2 else None)
        images, targets = sampler.sample_batch(np.random.default_rng(seed), 16, recipe)
        return images.numpy(), targets

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(sample_batch, range(8)))


@pytest.mark.parametrize("sampler_class", SAMPLER_CLASSES)
@pytest.mark.parametrize("processing", ["blur", "preprocess"])
def test_stored_patches_equal_patches_from_memory(sampler_class, processing, create_sampler, store):
    options = {processing: weedbench.create("blur", "linear:length=3") if processing == "blur" else np.flipud}
    expected = sample_batches(create_sampler(sampler_class, **options))
    np.testing.assert_equal(sample_batches(create_sampler(sampler_class, store, **options)), expected)


def test_each_image_is_decoded_once(create_sampler, store, decoded_indices):
    sample_batches(create_sampler(store=store))
    assert sorted(decoded_indices) == list(range(IMAGE_COUNT))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_patches_keep_no_memory_map(create_sampler, store, tmp_path):
    sampler = create_sampler(store=store)
    rng = np.random.default_rng(0)
    patches = [sampler.plan_patch(rng, index % IMAGE_COUNT, 16, None) for index in range(4 * IMAGE_COUNT)]
    maps_path = Path("/proc/self/maps")
    assert str(tmp_path) not in maps_path.read_text()
    patches.append(sampler.load_example(0))
    assert str(tmp_path) in maps_path.read_text()


def test_store_leaves_reserve_free(store, monkeypatch):
    monkeypatch.setattr(array_store, "MIN_FREE_BYTES", 1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1099))
    assert store.write_arrays([np.zeros(100, np.uint8)]) is None


def test_store_takes_at_most_half_of_free_space(store, monkeypatch):
    array = np.zeros(2**16, np.uint8)
    records = []
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=(6 - len(records)) * array.nbytes))
    while record := store.write_arrays([array]):
        records.append(record)
    assert len(records) == 3


@pytest.mark.parametrize("failure", ["error", "short write"])
def test_full_disk_gives_same_patches_and_one_warning(failure, create_sampler, store, tmp_path, monkeypatch, caplog):
    class LimitedFile(io.FileIO):
        def write(self, content):
            if self.tell() == 0 or self.tell() + content.nbytes < 20_000:
                return super().write(content)
            if failure == "error":
                raise OSError(errno.ENOSPC, "No space left on device")
            return 1

    expected = sample_batches(create_sampler())
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **options: LimitedFile(tmp_path / "store", "w+"))
    np.testing.assert_equal(sample_batches(create_sampler(store=store)), expected)
    assert [record.levelname for record in caplog.records] == ["WARNING"]


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_killed_training_leaves_no_store_and_resumes_to_same_weights(run, tmp_path, monkeypatch):
    def read_weights(cache):
        (path,) = cache.glob("train/*/*.safetensors")
        return path.read_bytes()

    run(**RUN_OPTIONS, out=tmp_path / "expected_out", cache=tmp_path / "expected_cache")
    process = subprocess.run([sys.executable, "-c", KILLED_RUN, tmp_path / "out", tmp_path / "cache"])
    assert process.returncode == -signal.SIGKILL
    assert {path.name for path in tmp_path.glob("cache/train/*/*")} == {".resume", ".state-a", ".state-b"}
    monkeypatch.setattr("weedbench.training.examples.IMAGE_CACHE_BYTES", 0)
    run(**RUN_OPTIONS)
    assert read_weights(tmp_path / "cache") == read_weights(tmp_path / "expected_cache")
