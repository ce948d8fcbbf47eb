import pytest

from tests.support import files
from tests.zoo.datasets.loading import load_directory
from weedbench import WeedbenchError

EXPECTED_LABELS = ["weed", "crop", "weed"]


@pytest.fixture
def root(tmp_path):
    for number in range(3):
        files.write_random_image(tmp_path / f"images/{number}.jpg")
    return tmp_path


def list_labels(dataset):
    return [dataset.classes[sample.label] for sample in dataset.samples()]


@pytest.mark.parametrize(
    "content",
    [
        "Filename,Label,Species\n0.jpg,0,weed\n1.jpg,1,crop\n2.jpg,0,weed\n",
        "filename, crop, weed\n0.jpg, 0, 1\n1.jpg, 1, 0\n2.jpg, 0, 1\n",
        "\ufefffile;cover, mean;class\r\n0.jpg;0,5;weed\r\n;;\r\n1.jpg;0,25;crop\r\n2.jpg;1,5;weed\r\n",
        "Survey of May\n\nlabel\timage\nweed\tC:\\data\\0.JPG\ncrop\t1.jpg\nweed\t2.jpg",
        ",image_id,label\n0,2,weed\n1,0,weed\n2,1,crop\n",
        "0.jpg,weed\n1.jpg,crop\n2.jpg,weed\n",
    ],
    ids=["deepweeds", "one_hot", "spreadsheet", "title_and_tabs", "pandas_index", "no_header"],
)
def test_table_assigns_classes(content, root):
    files.write_text(root / "labels.csv", content)
    dataset = load_directory(root)
    assert list_labels(dataset) == EXPECTED_LABELS
    assert dataset.problems == []


def test_first_fold_assigns_splits_and_full_table_names_classes(root):
    files.write_text(root / "labels/labels.csv", "Filename,Label,Species\n0.jpg,0,weed\n1.jpg,1,crop\n2.jpg,0,weed")
    for fold, splits in enumerate([("train", "val", "test"), ("test", "train", "val")]):
        for number, split in enumerate(splits):
            files.write_text(root / f"labels/{split}_subset{fold}.csv", f"Filename,Label\n{number}.jpg,{number % 2}")
    dataset = load_directory(root)
    assert dataset.classes == ["weed", "crop"]
    assert [sample.split for sample in dataset.samples()] == ["train", "val", "test"]


def test_settings_name_and_ignore_class_numbers(root):
    files.write_text(root / "labels.csv", "image,label,split\n0.jpg,10,train\n1.jpg,2,test\n2.jpg,3,train")
    dataset = load_directory(root, classes={2: "crop", 10: "weed", 3: "ignore"})
    assert list_labels(dataset) == ["weed", "crop"]
    assert [sample.split for sample in dataset.samples()] == ["train", "test"]


def test_label_column_selects_among_columns(root):
    files.write_text(root / "labels.csv", "image,class,species\n0.jpg,weed,a\n1.jpg,crop,b\n2.jpg,weed,c")
    with pytest.raises(WeedbenchError, match="select one column with label_column"):
        load_directory(root)
    assert list_labels(load_directory(root, label_column="class")) == EXPECTED_LABELS


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("image,crop,weed\n0.jpg,1,0\n1.jpg,1,1\n2.jpg,0,1", r"labels\.csv:3: 1\.jpg has the classes crop, weed"),
        ("image,label\n0.jpg,a\n1.jpg,b\n2.jpg,a\n0.jpg,b", r"labels\.csv:5: 0\.jpg has the class 'b'"),
        ("image,label\n0.jpg,0\n1.jpg,#N/A\n2.jpg,1", r"1\.jpg: orphan"),
        ("image,label\n0.jpg,a\n1.jpg,\n2.jpg,b", r"1\.jpg: orphan"),
        ("image,label\n0.jpg,a\n1.jpg,b,c\n2.jpg,b", r"labels\.csv:3: the row has more cells"),
    ],
)
def test_invalid_table_is_rejected(content, expected_message, root):
    files.write_text(root / "labels.csv", content)
    with pytest.raises(WeedbenchError, match=expected_message):
        load_directory(root).samples()


def test_predictions_are_not_labels(root):
    files.write_text(root / "out/predictions.csv", "image,class\n0.jpg,weed\n1.jpg,crop\n2.jpg,weed")
    dataset = load_directory(root)
    assert dataset.classes == []
    assert dataset.problems == []


def test_table_must_agree_with_class_directories(tmp_path):
    for name in ("crop/a", "weed/b", "weed/c"):
        files.write_random_image(tmp_path / f"{name}.jpg")
    files.write_text(tmp_path / "labels.csv", "image,label\na.jpg,0\nb.jpg,1\nc.jpg,1")
    assert load_directory(tmp_path).classes == ["crop", "weed"]
    files.write_text(tmp_path / "labels.csv", "image,label\na.jpg,0\nb.jpg,1\nc.jpg,0")
    with pytest.raises(WeedbenchError, match='format = "csv" or format = "classes"'):
        load_directory(tmp_path)
