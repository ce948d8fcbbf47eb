"""The deblurrers that come from spandrel. Its own inference call is the reference."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

import weedbench
from tests.support.spandrel_files import write_spandrel_checkpoint
from weedbench import WeedbenchError
from weedbench.backends.onnx.export import export_onnx_model
from weedbench.models.factory import build_network
from weedbench.plugins.config import resolve_component

spandrel = pytest.importorskip("spandrel")
extra_arches = pytest.importorskip("spandrel_extra_arches")
architectures = spandrel.architectures

pytestmark = pytest.mark.slow

# By component: a narrow network of the authors' class, and the layout in which they save its state dict.
ORIGINALS = {
    "restormer:width=4,blocks=1": (
        lambda: extra_arches.architectures.Restormer.Restormer(dim=4, num_blocks=[1] * 4, num_refinement_blocks=1),
        lambda state: {"params": state},
    ),
    "fftformer:width=4,blocks=1": (
        lambda: architectures.FFTformer.FFTformer(dim=4, num_blocks=[1] * 3, num_refinement_blocks=1),
        lambda state: state,
    ),
    "uformer:width=2,blocks=1": (
        lambda: architectures.Uformer.Uformer(embed_dim=2, depths=[1] * 9, modulator=True),
        lambda state: {"epoch": 1, "state_dict": {f"module.{key}": value for key, value in state.items()}},
    ),
}


@torch.no_grad()
@pytest.mark.parametrize("name", ORIGINALS)
def test_deblurrer_reproduces_original_from_authors_layout(name, tmp_path):
    create_original, wrap_state = ORIGINALS[name]
    original = create_original().eval()
    torch.save(wrap_state(original.state_dict()), tmp_path / "net.pth")
    images = torch.rand(1, 3, 128, 128)
    expected = original(images)
    for text in (name, "spandrel"):
        torch.testing.assert_close(weedbench.create("deblurrer", text, weights=tmp_path / "net.pth")(images), expected)


@torch.no_grad()
def test_uformer_takes_non_square_tile_of_any_multiple():
    network = weedbench.create("deblurrer", "uformer:width=2,blocks=1")
    assert network(torch.rand(1, 3, 20, 130)).shape == (1, 3, 20, 130)


def test_uformer_export_error_names_cause(tmp_path):
    pytest.importorskip("onnxscript")
    network = weedbench.create("deblurrer", "uformer:width=2,blocks=1").net
    with pytest.raises(WeedbenchError, match="cannot be exported to ONNX: Uformer takes only square images"):
        export_onnx_model(network, tmp_path / "net.onnx", "it")


@torch.no_grad()
def test_spandrel_applies_architecture_specific_call(tmp_path):
    state = architectures.DRUNet.DRUNet(in_nc=4, out_nc=3, nc=[4] * 4, nb=4).state_dict()  # takes a noise map too
    torch.save(state, tmp_path / "net.pth")
    images = torch.rand(1, 3, 16, 16)
    actual = weedbench.create("deblurrer", "spandrel", weights=tmp_path / "net.pth")(images)
    torch.testing.assert_close(actual.clamp(0, 1), spandrel.ModelLoader().load_from_state_dict(state)(images))
    assert "Restormer" not in spandrel.MAIN_REGISTRY


def test_spandrel_without_weights_starts_from_random_weights(tmp_path):
    path = write_spandrel_checkpoint(tmp_path / "net.pth")
    loaded = weedbench.create("deblurrer", "spandrel", weights=path)
    random = weedbench.create("deblurrer", "spandrel", architecture_from=path)
    assert not next(random.parameters()).equal(next(loaded.parameters()))


def test_spandrel_takes_checkpoint_for_band_count_of_dataset(tmp_path):
    path = write_spandrel_checkpoint(tmp_path / "net.pth", channels=1)
    config = replace(resolve_component("deblurrer", "spandrel", weights=path), bands=("nir",))
    assert build_network(config, 0)(torch.rand(1, 1, 8, 8)).shape == (1, 1, 8, 8)


@pytest.mark.parametrize(
    ("options", "message"), [({"upscale": 4}, "upscales by 4"), ({"channels": 1}, "maps 1 channels to 1")]
)
def test_spandrel_rejects_network_that_is_no_deblurrer(options, message, tmp_path):
    path = write_spandrel_checkpoint(tmp_path / "net.pth", **options)
    with pytest.raises(WeedbenchError, match=rf"net\.pth: this .* {message}"):
        weedbench.create("deblurrer", "spandrel", weights=path)


def test_spandrel_rejects_unknown_architecture(tmp_path):
    torch.save(torch.nn.Conv2d(3, 3, 1).state_dict(), tmp_path / "net.pth")
    with pytest.raises(WeedbenchError, match=r"net\.pth: spandrel recognizes no architecture"):
        weedbench.create("deblurrer", "spandrel", weights=tmp_path / "net.pth")


def test_spandrel_runs_no_pickled_code(tmp_path):
    class CreatesFile:
        def __reduce__(self):
            return open, (str(tmp_path / "created"), "w")

    state = torch.load(write_spandrel_checkpoint(tmp_path / "net.pth"))
    torch.save({**state, "options": CreatesFile()}, tmp_path / "net.pth")
    weedbench.create("deblurrer", "spandrel", weights=tmp_path / "net.pth")
    assert not (tmp_path / "created").exists()


def test_spandrel_requires_weights():
    with pytest.raises(WeedbenchError, match="needs the option weights"):
        weedbench.create("deblurrer", "spandrel")


def test_finetuned_spandrel_bundle_loads_without_original_checkpoint(run, tmp_path):
    path = write_spandrel_checkpoint(tmp_path / "net.pth")
    table = run(deblur=f"spandrel:weights={path},finetune=true")
    (row,) = table[table.deblurrer != "none"].itertuples()
    assert row.deblurrer.startswith("spandrel:finetune=true,weights=net.pth@")
    directories = {"records": tmp_path / "out", "cache": tmp_path / "cache"}
    bundle = weedbench.export(row.run, out=tmp_path / "bundle", onnx=False, **directories)
    path.unlink()
    for directory in directories.values():
        shutil.rmtree(directory)

    pipeline = weedbench.load(bundle, hardware="cpu", precision="float32", **directories)
    image = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    network = weedbench.create("deblurrer", "spandrel", weights=bundle / "deblurrer.safetensors")
    expected = network(torch.from_numpy(image).permute(2, 0, 1)[None] / 255)[0].permute(1, 2, 0).clamp(0, 1) * 255
    np.testing.assert_allclose(pipeline(image).restored, expected.detach(), atol=0.51)
