import weedbench
from tests.support import files


def test_report_counts_images_and_pixels_of_each_class(tmp_path):
    report = weedbench.check_data(files.write_mask_dataset(tmp_path / "field", count=8), out=tmp_path / "out")
    assert report.passed
    assert [row["pixels"] for row in report.classes] == [8 * (40 * 30 - 50 - 16), 8 * 50, 8 * 16]
    assert [row["train"] + row["val"] + row["test"] for row in report.classes] == [8, 8, 8]
    assert report.sheet.is_file()


def test_report_warns_of_class_without_test_images(tmp_path):
    for name in ("train/crop/a", "train/weed/b", "val/crop/c", "test/crop/d"):
        files.write_random_image(tmp_path / "field" / f"{name}.png")
    report = weedbench.check_data(tmp_path / "field", out=tmp_path / "out")
    assert report.passed
    assert [problem.cause for problem in report.problems] == [
        "the class 'weed' occurs in the training split but in no test image"
    ]
