import threading
from dataclasses import replace

import pytest
import torch
from pandas.testing import assert_frame_equal

from tests.deployment.helpers import train_run
from tests.deployment.raster.helpers import create_mask, paint_mask, read_raster, write_raster
from tests.support import files
from weedbench import RowsFailed
from weedbench.deployment.concurrency import predict_in_order

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def light_run(tmp_path_factory):
    return train_run(tmp_path_factory.mktemp("light"), seg="unet:width=4,scale=0.5,lr=0.02", scheme="sharp-sharp")


def load_with_two_threads(run):
    pipeline = run.load(hardware="cpu")
    pipeline.hardware = replace(pipeline.hardware, threads=2)
    return pipeline


def test_light_pipeline_predicts_two_items_at_once_and_keeps_their_order(light_run):
    barrier = threading.Barrier(2, timeout=30)
    thread_count = torch.get_num_threads()

    def predict(pipeline, item):
        barrier.wait()
        return item, torch.get_num_threads()

    results = predict_in_order(load_with_two_threads(light_run), predict, range(6))
    assert list(results) == [(item, 1) for item in range(6)]
    assert torch.get_num_threads() == thread_count


def test_plugin_is_called_from_one_thread(exact_run):
    results = predict_in_order(load_with_two_threads(exact_run), lambda *_: threading.current_thread(), range(3))
    assert set(results) == {threading.current_thread()}


def test_concurrent_outputs_equal_sequential_ones(light_run, image_directory, tmp_path, monkeypatch):
    monkeypatch.setattr("weedbench.deployment.raster.windows.BLOCK_SIZE", 256)
    for index in range(5):
        files.write_image(image_directory / f"{index}.png", paint_mask(create_mask(40 + 10 * index, 60)))
    files.write_text(image_directory / "2.png", "not an image")
    write_raster(image_directory / "field.tif", paint_mask(create_mask()))
    tables = []
    for thread_count in (1, 2):
        profile = files.write_text(tmp_path / f"{thread_count}.toml", f"threads = {thread_count}")
        with pytest.raises(RowsFailed) as failure:
            light_run.predict(image_directory, out=tmp_path / str(thread_count), hardware=profile, precision="float32")
        tables.append(failure.value.table)
    assert_frame_equal(*tables, atol=1e-3)
    assert tables[1].error.notna().tolist() == [False, False, True, False, False, False]
    sequential, concurrent = (read_raster(tmp_path / name / "masks/field.tif") for name in "12")
    assert sequential.any()
    assert (sequential != concurrent).mean() < 1e-3
