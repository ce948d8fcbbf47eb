import warnings

import numpy as np
import pytest

import weedbench
from weedbench.models.tensors import to_tensor
from weedbench_zoo.metrics.lpips import VGG16_SHA256, Lpips
from weedbench_zoo.metrics.lpips_network import TILE_SIZE, load_network


@pytest.fixture(scope="module")
def reference_lpips(download_weights):
    from lpips import LPIPS

    state = download_weights("vgg16.tv_in1k")
    with warnings.catch_warnings(action="ignore"):
        model = LPIPS(net="vgg", pnet_rand=True, verbose=False)
    model.net.load_state_dict({key: state["features." + key.partition(".")[2]] for key in model.net.state_dict()})
    return model


@pytest.mark.slow
@pytest.mark.network
@pytest.mark.parametrize("tile_size", [TILE_SIZE, 160])
def test_lpips_equals_lpips_package(tile_size, reference_lpips):
    # The size is large enough for Winograd convolution.
    sharp = weedbench.create("dataset", "demo", width=300, height=61).samples()[0].image
    image = weedbench.create("blur", "trajectory")(sharp, np.random.default_rng(0))
    expected = reference_lpips(to_tensor(image), to_tensor(sharp), normalize=True).item()
    assert expected > 0.05
    actual = load_network(None, VGG16_SHA256, "cpu", None).compute_distance(image, sharp, tile_size)
    assert actual == pytest.approx(expected, abs=1e-5)


def test_lpips_rejects_other_bands():
    with pytest.raises(weedbench.WeedbenchError, match=r"needs RGB.*nir, red"):
        Lpips(band_names=("nir", "red"))


def test_custom_weights_change_cache_key(tmp_path, monkeypatch):
    cache_keys = set()
    for content in ("first", "second"):
        (tmp_path / content).write_text(content)
        monkeypatch.setenv("WEEDBENCH_VGG16", str(tmp_path / content))
        cache_keys.add(Lpips().cache_key)
    assert len(cache_keys - {None}) == 2
