import pytest
from numpy.testing import assert_array_equal

from tests.support import files
from tests.zoo.datasets.loading import BLACK, EXPECTED_MASK, GREEN, RED, load_directory
from weedbench import WeedbenchError

ROBOFLOW_CLASSES = "Pixel Value, Class\n0, background\n1, crop\n2, weed\n"
COLORS = [BLACK, GREEN, RED]


def write_dataset(root, name, content, values):
    files.write_random_image(root / "a.jpg")
    files.write_mask(root / "a_mask.png", values)
    files.write_text(root / name, content)
    return root


@pytest.mark.parametrize(
    ("name", "content", "values"),
    [
        ("_classes.csv", ROBOFLOW_CLASSES, [0, 1, 2]),
        ("_classes.csv", "\ufeffClass;Pixel Value\r\ncrop;0\r\nbackground;9\r\nweed;2\r\n", [9, 0, 2]),
        ("class_dict.csv", "name,r,g,b\ncrop,0,255,0\nweed,255,0,0\nbackground,0,0,0", COLORS),
        ("labelmap.txt", "# label:color_rgb:parts:actions\nbackground:0,0,0::\ncrop:0,255,0::\nweed:255,0,0::", COLORS),
        ("label_colors.txt", "0 0 0 background\n0 255 0\tcrop\n255 0 0 weed", COLORS),
        ("class_names.txt", "__ignore__\n_background_\ncrop\nweed", [0, 1, 2]),
    ],
)
def test_export_declares_mask_values(name, content, values, tmp_path):
    dataset = load_directory(write_dataset(tmp_path, name, content, values))
    assert dataset.problems == []
    assert dataset.classes == ["background", "crop", "weed"]
    assert_array_equal(dataset.samples()[0].mask, EXPECTED_MASK)


def test_settings_rename_declared_classes(tmp_path):
    write_dataset(tmp_path, "_classes.csv", ROBOFLOW_CLASSES, [0, 1, 2])
    assert load_directory(tmp_path, classes={"background": "soil"}).classes == ["soil", "crop", "weed"]


def test_name_list_without_background_is_not_guessed(tmp_path):
    write_dataset(tmp_path, "class_names.txt", "crop\nweed", [0, 1, 1])
    with pytest.raises(WeedbenchError, match="not declared"):
        load_directory(tmp_path).samples()


def test_contradictory_declarations_are_rejected(tmp_path):
    write_dataset(tmp_path, "_classes.csv", ROBOFLOW_CLASSES, [0, 1, 2])
    files.write_text(tmp_path / "test/_classes.csv", "Pixel Value, Class\n1, weed")
    with pytest.raises(WeedbenchError, match="both 'crop' and 'weed'"):
        load_directory(tmp_path)
