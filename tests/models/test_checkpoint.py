import re

import pytest
import torch
from safetensors.torch import save_file

import weedbench
from tests.support import REPOSITORY_ROOT
from weedbench import InvalidFileError
from weedbench.models.checkpoint import CheckpointMetadata, read_metadata, save_weights
from weedbench.models.input_geometry import InputGeometry


def create_wranet(**options):
    return weedbench.create("deblurrer", "wranet", width=8, **options)


def test_load_error_lists_every_mismatch(tmp_path):
    state = create_wranet().net.state_dict()
    del state["down1.weight"]
    state["extra.weight"] = torch.ones(1)
    state["down2.weight"] = torch.ones(2)
    state["last_conv.0.bias"] = torch.full([4], torch.nan)
    torch.save(state, tmp_path / "invalid.pth")
    with pytest.raises(InvalidFileError) as error:
        create_wranet(weights=tmp_path / "invalid.pth")
    for text in (
        "invalid.pth",
        "missing: down1.weight",
        "unexpected: extra.weight",
        "down2.weight is [2]",
        "not finite: last_conv.0",
    ):
        assert text in str(error.value)


def test_load_rejects_untied_weights_for_tied_parameters(tmp_path):
    torch.save(create_wranet(shared=False).net.state_dict(), tmp_path / "untied.pth")
    with pytest.raises(InvalidFileError, match="tied in the network but different"):
        create_wranet(weights=tmp_path / "untied.pth")


def test_load_does_not_execute_pickled_code(tmp_path):
    class FileCreator:
        def __reduce__(self):
            return (tmp_path / "marker").touch, ()

    torch.save({"network": FileCreator()}, tmp_path / "code.pth")
    with pytest.raises(InvalidFileError, match=r"code\.pth.*never runs pickled code"):
        create_wranet(weights=tmp_path / "code.pth")
    assert not (tmp_path / "marker").exists()


@pytest.mark.parametrize(("name", "save"), [("truncated.pth", torch.save), ("truncated.safetensors", save_file)])
@pytest.mark.parametrize("length", [0, 100])
def test_load_error_names_truncated_file(name, save, length, tmp_path):
    path = tmp_path / name
    save({"a": torch.ones(99)}, path)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InvalidFileError, match=name):
        create_wranet(weights=path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 3, "framing": []}', "newer weedbench"),
        ('{"format": 1, "classes": 3}', "`classes`"),
        ('{"format": 1, "framing": {"scale": "half"}}', "`framing.scale`"),
        ("[]", "Expected `object`"),
        ("{", "not readable"),
    ],
)
def test_read_metadata_rejects_invalid_metadata(text, message, tmp_path):
    save_file({}, tmp_path / "net.safetensors", {"weedbench": text})
    with pytest.raises(InvalidFileError, match=re.escape(message)):
        read_metadata(tmp_path / "net.safetensors")


@pytest.mark.parametrize(("name", "save"), [("foreign.pth", torch.save), ("foreign.safetensors", save_file)])
def test_foreign_checkpoint_has_no_metadata(name, save, tmp_path):
    save({"a": torch.ones(1)}, tmp_path / name)
    assert read_metadata(tmp_path / name) is None


def test_metadata_round_trips(tmp_path):
    metadata = CheckpointMetadata(
        framing=InputGeometry(0.5, tile=64), classes=["a"], lr_shares={"x": 0.1}, frozen=["y"]
    )
    save_weights(tmp_path / "net.safetensors", {}, metadata)
    assert read_metadata(tmp_path / "net.safetensors") == metadata


def test_released_checkpoint_metadata_is_read():
    metadata = read_metadata(REPOSITORY_ROOT / "tests/format-1/bundle/deblurrer.safetensors")
    assert (metadata.format, metadata.framing.scale, metadata.training_images) == (1, 1.0, None)
