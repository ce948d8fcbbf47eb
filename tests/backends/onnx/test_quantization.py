from pathlib import Path

import pytest

import weedbench
from tests.support import files, get_tiny_plugin
from weedbench.backends.onnx.quantization import quantize_onnx_model
from weedbench.backends.onnx.session import OnnxNetwork
from weedbench.hardware import DEFAULT_ONNX_CPU

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def int8_yolo_path(exported_yolo):
    _, float32_path, images = exported_yolo
    path = float32_path.with_name("int8.onnx")
    quantize_onnx_model(float32_path, [images], path)
    return path


def test_box_decoding_stays_in_float32(exported_yolo, int8_yolo_path):
    _, _, images = exported_yolo
    boxes, _ = OnnxNetwork(int8_yolo_path, DEFAULT_ONNX_CPU).run_session(images)
    assert len(boxes.unique()) > 256


def test_int8_model_is_about_a_quarter_of_float32_size(exported_yolo, int8_yolo_path):
    _, float32_path, _ = exported_yolo
    assert int8_yolo_path.stat().st_size < 0.3 * float32_path.stat().st_size


def test_calibration_does_not_depend_on_test_images(run, tmp_path):
    data = files.write_mask_dataset(tmp_path / "field")
    options = {"seg": get_tiny_plugin("Segmenter"), "data": data, "scheme": "sharp-sharp", "precision": "int8"}
    run(**options)
    assert "int8" in run.stage_names
    test_sample = weedbench.create("dataset", str(data)).samples("test")[0]
    files.write_random_image(tmp_path / "field/images" / f"{Path(test_sample.id).stem}.png")
    run(**options)
    assert "predict" in run.stage_names
    assert "int8" not in run.stage_names
