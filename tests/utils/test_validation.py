import msgspec
import pytest

from weedbench import InvalidFileError, validate_model


class Layer(msgspec.Struct, forbid_unknown_fields=True):
    width: int = 1


class Settings(msgspec.Struct, forbid_unknown_fields=True):
    layers: list[Layer] = []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"layer": []}, "did you mean 'layers'"),
        ({"layers": [{"widht": 2}]}, "did you mean 'width'"),
        ({"layers": [{"width": "2"}]}, r"`int`.*layers\[0\]\.width"),
    ],
)
def test_validation_error_names_file_and_field(content, message):
    with pytest.raises(InvalidFileError, match=rf"settings\.toml: .*{message}"):
        validate_model(content, Settings, "settings.toml")
