import shutil
import struct

import numpy as np
import pytest
import torch

import weedbench

# The sizes in bytes of Darknet's published COCO files.
TINY_FILE_SIZE = 24_251_276
FULL_FILE_SIZE = 257_717_640
HEADER = struct.pack("<3iq", 0, 2, 5, 0)
VALUE_COUNT = (TINY_FILE_SIZE - len(HEADER)) // 4


@pytest.fixture(scope="module")
def weights_file(tmp_path_factory):
    """Write a YOLOv4-tiny file in which each value equals its index."""
    path = tmp_path_factory.mktemp("darknet") / "tiny.weights"
    path.write_bytes(HEADER + np.arange(VALUE_COUNT, dtype="<f4").tobytes())
    return path


@pytest.fixture(scope="module")
def network(weights_file):
    return weedbench.create("detector", "yolov4-tiny", classes=80, weights=weights_file).net


def test_batch_norm_values_precede_kernel(network):
    conv, norm, _ = network.stem[0]
    tensors = [norm.bias, norm.weight, norm.running_mean, norm.running_var, conv.weight]
    assert [tensor.flatten()[0].item() for tensor in tensors] == [0, 32, 64, 96, 128]


def test_file_ends_with_bias_and_kernel_of_last_head(network):
    conv = network.head_16[2]
    assert conv.bias[0] == VALUE_COUNT - 255 * (256 + 1)
    assert conv.weight.flatten()[-1] == VALUE_COUNT - 1


@pytest.mark.slow
def test_file_type_is_detected_by_content(network, weights_file, tmp_path):
    shutil.copy(weights_file, tmp_path / "darknet.backup")
    torch.save(network.state_dict(), tmp_path / "torch.weights")
    for name in ("darknet.backup", "torch.weights"):
        actual = weedbench.create("detector", "yolov4-tiny", classes=80, weights=tmp_path / name).net
        torch.testing.assert_close(actual.state_dict(), network.state_dict())


def test_create_rejects_file_with_other_class_count(weights_file):
    with pytest.raises(weedbench.WeedbenchError, match=rf"tiny\.weights: {TINY_FILE_SIZE:,} bytes"):
        weedbench.create("detector", "yolov4-tiny", classes=2, weights=weights_file)


@pytest.mark.slow
def test_create_rejects_file_of_other_architecture(weights_file):
    with pytest.raises(weedbench.WeedbenchError, match=f"require {FULL_FILE_SIZE:,}"):
        weedbench.create("detector", "yolov4", classes=80, weights=weights_file)
