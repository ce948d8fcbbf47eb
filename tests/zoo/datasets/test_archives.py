import shutil
import tarfile
import zipfile

import pytest
from numpy.testing import assert_array_equal

import weedbench
from tests.support import files
from tests.zoo.datasets.loading import load_directory
from weedbench import WeedbenchError


@pytest.mark.parametrize("archive_format", ["zip", "gztar"])
def test_archive_is_read_as_dataset(archive_format, tmp_path):
    image = files.write_random_image(tmp_path / "content/a.png")
    dataset = load_directory(shutil.make_archive(tmp_path / "field", archive_format, image.parent))
    assert dataset.name == "field"
    assert_array_equal(dataset.samples()[0].image, weedbench.read_image(image))


def test_member_outside_output_directory_is_rejected(tmp_path):
    with zipfile.ZipFile(tmp_path / "field.zip", "w") as archive:
        archive.writestr("../outside.txt", "x")
    with pytest.raises(WeedbenchError, match=r"field\.zip: member .* outside the output directory"):
        load_directory(tmp_path / "field.zip")


def test_symlink_outside_output_directory_is_rejected(tmp_path):
    link = tarfile.TarInfo("link")
    link.type = tarfile.SYMTYPE
    link.linkname = str(tmp_path)
    with tarfile.open(tmp_path / "field.tar", "w") as archive:
        archive.addfile(link)
    with pytest.raises(WeedbenchError, match=r"field\.tar: cannot be extracted"):
        load_directory(tmp_path / "field.tar")
