import pytest

from tests.support import files
from tests.zoo.datasets.loading import load_directory
from weedbench import WeedbenchError


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("clases = []", "did you mean 'classes'"),
        ('root = "C:\\Users\\me"', "single quotes"),
        ("root = 'absent'", "absent: no such directory"),
        ("root = 3", "`root`"),
        ("seed = 'one'", "`seed`"),
        ("classes = 'soil'", "`classes`"),
        ("format = 'cocoa'", "format must be one of masks, yolo, coco"),
        ("bit_depth = 17", "`bit_depth`"),
        ("images = '../*'", "no such directory below the root"),
        ("group = '('", "not a regular expression"),
        ("shares = [1, 2]", "three numbers"),
        ("shares = [1, 0, 1]", "above 0"),
        ("[classes]\nsoil = 0", "map a value to a name"),
        ("[classes]\n0 = 'soil'\nroot = 'x'", "move it above"),
        ("[classes]\n'#000000' = 'soil'\n'0,0,0' = 'crop'", "two names"),
    ],
)
def test_invalid_toml_file_is_rejected(content, expected_message, tmp_path):
    with pytest.raises(WeedbenchError, match=expected_message):
        load_directory(files.write_text(tmp_path / "field.toml", content))


def test_option_overrides_toml_setting(tmp_path):
    files.write_random_image(tmp_path / "a.png")
    assert load_directory(files.write_text(tmp_path / "field.toml", "seed = 1"), seed=2).split_seed == 2


def test_bit_depth_and_roles_reach_dataset(tmp_path):
    files.write_random_image(tmp_path / "maize/a.png")
    files.write_random_image(tmp_path / "thistle/b.png")
    dataset = load_directory(files.write_text(tmp_path / "field.toml", "bit_depth = 12\n[roles]\nthistle = 'weed'"))
    assert dataset.bit_depth == 12
    assert dataset.class_roles == {"thistle": "weed"}


def test_shares_are_normalized(tmp_path):
    files.write_random_image(tmp_path / "a.png")
    assert load_directory(tmp_path, shares=(2, 1, 1)).split_fractions == (0.5, 0.25, 0.25)
