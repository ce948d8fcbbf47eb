import numpy as np
import pytest

from tests.support import files
from weedbench import Deferred, Sample, read_image
from weedbench.data.scan import ScanCache, scan_samples

IMAGE = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)


def scan(samples, cache=None):
    return scan_samples(samples, 3, True, cache)


def test_metadata_has_size_and_class_counts():
    metadata = scan([Sample("a", IMAGE, mask=files.create_class_mask())]).metadata["a"]
    assert metadata.size == (30, 40)
    assert metadata.pixel_counts == [30 * 40 - 50 - 16, 50, 16]
    assert metadata.class_indices == [0, 1, 2]


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (Sample("a", None, label=0), "orphan"),
        (Sample("a", IMAGE.astype(float)), "expected uint8"),
        (Sample("a", IMAGE, mask=np.zeros((40, 30), np.uint8)), "EXIF rotation"),
        (Sample("a", IMAGE, mask=np.full((30, 40), 3, np.uint8)), "unknown class index 3"),
        (Sample("a", IMAGE, label=3), "not an index"),
        (Sample("a", IMAGE, boxes=[[1, 1, 1, 5]], labels=[0]), "zero-area box"),
        (Sample("a", IMAGE, twin=Sample("b", IMAGE[1:])), "size mismatch: 40x29"),
    ],
)
def test_scan_reports_invalid_sample(sample, message):
    (problem,) = scan([sample]).problems
    assert message in problem.cause


@pytest.mark.parametrize("duplicate", [IMAGE, IMAGE[:, ::-1], IMAGE // 2], ids=["identical", "flipped", "darker"])
def test_duplicate_across_splits_is_reported_as_leak(duplicate):
    result = scan([Sample("a", IMAGE, split="train"), Sample("b", duplicate, split="test")])
    assert result.duplicates == [("a", "b")]
    assert [problem.cause.partition(":")[0] for problem in result.problems] == ["leak"]


def test_blank_images_are_not_duplicates():
    blank = np.full((30, 40, 3), (0, 90, 0), np.uint8)
    result = scan([Sample("a", blank, split="train"), Sample("b", blank, split="test")])
    assert result.duplicates == []
    assert result.problems == []


def test_labels_digest_includes_crowd_boxes_only_if_present():
    def compute_digest(**crowds):
        return scan([Sample("a", IMAGE, boxes=[], labels=[], **crowds)]).metadata["a"].labels_digest

    assert compute_digest(crowd_boxes=[], crowd_labels=[]) == compute_digest()
    assert compute_digest(crowd_boxes=[[0, 0, 5, 5]], crowd_labels=[1]) != compute_digest()


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ([(3, 4), (3, 4), (20, 30), (21, 30), (22, 30), (23, 30), (24, 30)], (21, 30)),
        ([(20, 10), (10, 20), (10, 20), (10, 20), (30, 30)], (10, 20)),
    ],
)
def test_typical_size_has_median_pixel_count(sizes, expected):
    samples = [Sample(str(index), IMAGE[:height, :width]) for index, (height, width) in enumerate(sizes)]
    assert scan(samples).get_median_size(samples) == expected


def test_cached_scan_reads_only_modified_files(tmp_path):
    read_paths = []

    def record_and_read(path):
        read_paths.append(path)
        return read_image(path)

    paths = [files.write_random_image(tmp_path / f"{name}.png") for name in "ab"]
    samples = [Sample(path.stem, Deferred(record_and_read, path)) for path in paths]
    cache = ScanCache(tmp_path / "scan.json", "digest")
    expected = scan(samples, cache)
    read_paths.clear()
    assert scan(samples, cache) == expected
    files.write_random_image(paths[1], width=50)
    assert scan(samples, cache).metadata["b"].size == (30, 50)
    assert read_paths == [paths[1]]
