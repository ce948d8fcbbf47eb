from dataclasses import replace

import pytest

from weedbench import InvalidFileError, WeedbenchError
from weedbench.models.checkpoint import CheckpointMetadata, save_weights
from weedbench.models.factory import build_network, get_band_count, load_initial_weights
from weedbench.plugins.config import resolve_component


def configure_plugin(tmp_path, parameters, channel_count, bands):
    source = f"from torch import nn\ndef build({parameters}):\n    return nn.Conv2d({channel_count}, classes, 1)"
    (tmp_path / "net.py").write_text(source)
    return replace(resolve_component("segmenter", str(tmp_path / "net.py")), bands=bands)


@pytest.mark.parametrize(("parameter", "count"), [("in_channels", "in_channels"), ("band_names", "len(band_names)")])
def test_builder_receives_bands(parameter, count, tmp_path):
    network = build_network(configure_plugin(tmp_path, f"classes, {parameter}", count, ("red", "nir")), 3)
    assert network.in_channels == get_band_count(network) == 2


def test_builder_without_band_parameter_needs_rgb(tmp_path):
    with pytest.raises(WeedbenchError, match=r"needs RGB.*nir,red,ndvi"):
        build_network(configure_plugin(tmp_path, "classes", 3, ("nir", "red", "ndvi")), 3)


def test_weights_for_other_band_order_are_rejected(tmp_path):
    config = configure_plugin(tmp_path, "classes, in_channels", "in_channels", ("red", "nir"))
    network = build_network(config, 3)
    save_weights(tmp_path / "a.safetensors", network.state_dict(), CheckpointMetadata(bands=("nir", "red")))
    with pytest.raises(InvalidFileError, match="option bands=nir,red"):
        load_initial_weights(network, replace(config, settings={"weights": tmp_path / "a.safetensors"}))
