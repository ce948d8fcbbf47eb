import pytest

from tests.support import files
from tests.zoo.datasets.loading import CLASS_NAMES, load_directory
from weedbench import WeedbenchError

LABEL_FILES = [
    ("plot1.json", '{"objects": []}'),
    ("plot1.xml", "<regions/>"),
    ("masks/plot1.npy", "x"),
    ("plot1.mat", "x"),
    ("masks/plot1_mask.gif", "x"),
    ("plot2.heic", "x"),
    ("weeds.tfrecord", "x"),
    ("survey.xlsx", "x"),
    ("export.json", '{"file": "plot1.jpg", "regions": []}'),
    ("export.csv", "filename,class,xmin,ymin,xmax,ymax\nplot1.jpg,weed,1,2,3,4"),
    ("export.tsv", "filename\tcover\nplot1.jpg\t0.4"),
    ("train.txt", "plot1.jpg 3\n"),
]


@pytest.mark.parametrize(("name", "content"), LABEL_FILES)
def test_unread_file_is_fatal_until_format_is_set(name, content, tmp_path):
    files.write_random_image(tmp_path / "plot1.jpg")
    path = files.write_text(tmp_path / name, content)
    with pytest.raises(WeedbenchError, match=f'{path.name}: not read.*format = "photos"'):
        load_directory(tmp_path).samples()
    assert len(load_directory(tmp_path, format="photos").samples()) == 1


@pytest.mark.parametrize("name", ["README.txt", "README.roboflow.txt", "LICENSE", "license.txt", "plot.py", "a.pdf"])
def test_documentation_is_not_reported(name, tmp_path):
    files.write_random_image(tmp_path / "plot1.jpg")
    files.write_text(tmp_path / name, "The labels of plot1.jpg")
    assert load_directory(tmp_path).problems == []


@pytest.mark.parametrize("name", ["camera.json", "weather.csv", "plot1.dng"])
def test_unrelated_file_is_only_reported(name, tmp_path):
    files.write_random_image(tmp_path / "plot1.jpg")
    path = files.write_text(tmp_path / name, '"unterminated')
    assert [(problem.file, problem.fatal) for problem in load_directory(tmp_path).problems] == [(path, False)]


def test_unread_files_beside_masks_yield_one_warning(tmp_path):
    files.write_mask_dataset(tmp_path / "field", count=3)
    for index in range(3):
        files.write_text(tmp_path / f"field/masks/p{index}_polygons.json", {"objects": []})
    (problem,) = load_directory(tmp_path / "field", classes=CLASS_NAMES).problems
    assert not problem.fatal
    assert "2 similar files" in problem.cause


@pytest.mark.parametrize(("stem", "is_fatal"), [("a", False), ("b", True)])
def test_unread_file_is_fatal_if_its_image_would_be_read_as_empty(stem, is_fatal, tmp_path):
    files.write_random_image(tmp_path / "a.jpg")
    files.write_random_image(tmp_path / "b.jpg")
    files.write_text(tmp_path / "a.txt", "0 0.5 0.5 0.2 0.2")
    path = files.write_text(tmp_path / f"{stem}.json", {"objects": []})
    problems = load_directory(tmp_path, classes=["weed"]).problems
    assert [problem.fatal for problem in problems if problem.file == path] == [is_fatal]


def test_unsupported_image_in_class_directory_is_fatal(tmp_path):
    files.write_random_image(tmp_path / "crop/a.jpg")
    files.write_random_image(tmp_path / "weed/b.jpg")
    files.write_text(tmp_path / "weed/c.heic", "x")
    with pytest.raises(WeedbenchError, match=r"c\.heic: not read"):
        load_directory(tmp_path).samples()
