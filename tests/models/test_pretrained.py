import hashlib
from unittest.mock import Mock

import pytest
import timm
import torch
from safetensors.torch import save_file

import weedbench
from tests.support import get_tiny_plugin
from weedbench import WeedbenchError
from weedbench.models.pretrained import collect_pretrained_checksums
from weedbench_zoo.metrics import lpips, lpips_network

pytestmark = pytest.mark.slow


@pytest.fixture
def _disable_downloads(monkeypatch):
    monkeypatch.setattr("weedbench.models.pretrained.hf_hub_download", Mock(side_effect=ConnectionError("offline")))


@pytest.fixture(scope="module")
def resnet34_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "resnet34.pth"
    torch.save(timm.create_model("resnet34").state_dict(), path)
    return path


@pytest.mark.network
@pytest.mark.parametrize(
    ("kind", "name", "prefix"),
    [
        ("segmenter", "weedseg", "model.encoder.model"),
        ("detector", "ssd", "model.backbone.features"),
        ("classifier", "resnet18", "model"),
    ],
)
def test_resnet_backbone_loads_pretrained_weights(kind, name, prefix, download_weights):
    key = "layer3.1.conv2.weight"
    expected = download_weights("resnet18")[key]
    assert weedbench.create(kind, name).net.get_parameter(f"{prefix}.{key}").equal(expected)


@pytest.mark.network
def test_mobilenet_backbone_loads_pretrained_weights(download_weights):
    expected = download_weights("mobilenetv2_100")["blocks.3.1.bn2.weight"]
    backbone = weedbench.create("deblurrer", "deblurganv2", backbone="mobilenet").net.backbone
    assert backbone.blocks_3_1.bn2[0].weight.equal(expected)


@pytest.mark.usefixtures("_disable_downloads")
def test_download_error_names_source_and_alternatives():
    with pytest.raises(WeedbenchError, match=r"(?s)huggingface\.co/timm/resnet18.*pretrained=FILE.*pretrained=false"):
        weedbench.create("segmenter", "weedseg")


@pytest.mark.usefixtures("_disable_downloads")
def test_supplied_weights_load_without_download(tmp_path):
    expected = weedbench.create("segmenter", "weedseg", pretrained=False).net.state_dict()
    torch.save(expected, tmp_path / "trained.pth")
    actual = weedbench.create("segmenter", "weedseg", weights=tmp_path / "trained.pth").net.state_dict()
    torch.testing.assert_close(actual, expected)


@pytest.mark.usefixtures("_disable_downloads")
def test_backbone_file_loads_without_download(resnet34_path):
    net = weedbench.create("segmenter", "weedseg", encoder="resnet34", pretrained=resnet34_path).net
    assert net.model.encoder.model.conv1.weight.equal(torch.load(resnet34_path)["conv1.weight"])


def test_collector_records_checksum_of_file_loaded_in_its_scope(resnet34_path):
    with collect_pretrained_checksums() as checksums:
        weedbench.create("segmenter", "weedseg", encoder="resnet34", pretrained=resnet34_path)
    weedbench.load_timm_weights("resnet18", resnet34_path)
    assert checksums == {"resnet34": hashlib.sha256(resnet34_path.read_bytes()).hexdigest()}


@pytest.fixture
def substituted_download(monkeypatch, tmp_path):
    path = tmp_path / "model.safetensors"
    save_file({"weight": torch.ones(1)}, path)
    monkeypatch.setattr("weedbench.models.pretrained.hf_hub_download", Mock(return_value=str(path)))
    return path


def test_download_with_expected_checksum_is_loaded_and_recorded(substituted_download):
    sha256 = hashlib.sha256(substituted_download.read_bytes()).hexdigest()
    with collect_pretrained_checksums() as checksums:
        assert list(weedbench.load_timm_weights("resnet18", expected_sha256=sha256)) == ["weight"]
    assert checksums == {"resnet18": sha256}


@pytest.mark.usefixtures("substituted_download")
@pytest.mark.parametrize(
    ("kind", "name"),
    [("segmenter", "weedseg"), ("classifier", "mobilenetv2"), ("deblurrer", "deblurganv2:backbone=mobilenet")],
)
def test_built_in_network_rejects_download_with_other_checksum(kind, name):
    with pytest.raises(WeedbenchError, match=r"SHA-256 \w{64}, expected \w{64}.*pretrained=FILE"):
        weedbench.create(kind, name)


@pytest.mark.usefixtures("substituted_download")
def test_lpips_rejects_download_with_other_checksum(monkeypatch):
    monkeypatch.delenv("WEEDBENCH_VGG16", raising=False)
    with pytest.raises(WeedbenchError, match=r"SHA-256.*WEEDBENCH_VGG16"):
        lpips_network.load_network.__wrapped__(None, lpips.VGG16_SHA256, "cpu")


def test_backbone_file_of_another_architecture_is_rejected(resnet34_path):
    with pytest.raises(WeedbenchError, match=r"unexpected: layer1\.2"):
        weedbench.create("segmenter", "weedseg", pretrained=resnet34_path)


def test_backbone_file_is_rejected_by_network_without_backbone(resnet34_path):
    with pytest.raises(WeedbenchError, match="no pretrained backbone"):
        weedbench.create("segmenter", get_tiny_plugin("Segmenter"), pretrained=resnet34_path)
