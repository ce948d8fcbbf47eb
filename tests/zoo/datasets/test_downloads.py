import functools
import hashlib
import http.server
import threading
from types import SimpleNamespace

import pytest
from numpy.testing import assert_array_equal

import weedbench
from tests.support import files
from tests.zoo.datasets.loading import (
    BLACK,
    EXPECTED_MASK,
    GREEN,
    RED,
)
from weedbench import WeedbenchError
from weedbench_zoo.datasets import downloads

IMAGE_PATH = "images/001_image.png"


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Serve a dataset of one image from a local HTTP server."""
    directory = tmp_path / "mirror"
    paths = [
        files.write_text(directory / "train_test_split.yaml", "train: [1]\ntest: [1]"),
        files.write_random_image(directory / IMAGE_PATH),
        files.write_mask(directory / "annotations/001_annotation.png", [BLACK, GREEN, RED]),
        files.write_text(directory / "annotations/001_annotation.yaml", "annotation: []"),
    ]
    lines = [f"{path.relative_to(directory).as_posix()} {compute_checksum(path)}" for path in paths]
    files.write_text(tmp_path / "cwfid.txt", "\n".join(lines))
    monkeypatch.setattr(downloads, "CHECKSUM_DIRECTORY", tmp_path)
    monkeypatch.setenv("WEEDBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    requested_paths = []

    class RecordingHandler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            requested_paths.append(self.path)
            super().do_GET()

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(RecordingHandler, directory=directory)) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        yield SimpleNamespace(
            url=f"http://127.0.0.1:{server.server_port}/",
            requested_paths=requested_paths,
            served_image=directory / IMAGE_PATH,
            cached_image=tmp_path / "cache/downloads/cwfid" / IMAGE_PATH,
        )
        server.shutdown()


def compute_checksum(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def download_dataset(mirror):
    return weedbench.create("dataset", "cwfid", mirror=mirror.url)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "directory", "file_count"),
    [
        ("cwfid", "cwfid", 181),
        ("peanut", "peanut", 100),
        ("uav-sorghum", "uav_sorghum_blurred", 4),
        ("weednet", "weednet", 16),
    ],
)
def test_checksums_match_original_files(name, directory, file_count, shared):
    root = shared / "data" / directory
    checksums = dict(map(str.split, (downloads.CHECKSUM_DIRECTORY / f"{name}.txt").read_text().splitlines()))
    expected = {path: checksum for path, checksum in checksums.items() if (root / path).exists()}
    assert len(expected) == file_count
    assert {path: compute_checksum(root / path) for path in expected} == expected


@pytest.mark.parametrize(
    ("name", "directory"), [("peanut", "peanut"), ("uav-sorghum", "uav_sorghum_blurred"), ("weednet", "weednet")]
)
def test_downloaded_dataset_equals_local_dataset(name, directory, shared, monkeypatch):
    root = shared / "data" / directory
    monkeypatch.setattr(downloads.DatasetDownload, "download_files", lambda self, mirror: root)
    downloaded = weedbench.create("dataset", name, mirror="http://127.0.0.1/")
    local = weedbench.create("dataset", name, root=root)
    assert downloaded.name == local.name == name
    assert [sample.id for sample in downloaded.samples()] == [sample.id for sample in local.samples()]


def test_downloaded_dataset_is_readable(mirror):
    (sample,) = download_dataset(mirror).samples("test")
    assert_array_equal(sample.mask, EXPECTED_MASK)


def test_download_logs_license_notice(mirror, caplog):
    download_dataset(mirror)
    assert "non-commercial research only" in caplog.text


def test_download_preserves_pooch_logger_configuration(mirror):
    import pooch

    logger = pooch.get_logger()
    expected = (logger.level, list(logger.filters))
    download_dataset(mirror)
    assert (logger.level, logger.filters) == expected


def test_cached_files_are_downloaded_once(mirror):
    download_dataset(mirror)
    download_dataset(mirror)
    assert len(mirror.requested_paths) == 4


def test_corrupt_cached_file_is_downloaded_again(mirror):
    download_dataset(mirror)
    mirror.cached_image.write_bytes(b"corrupt")
    download_dataset(mirror)
    assert mirror.cached_image.read_bytes() == mirror.served_image.read_bytes()


def test_download_with_wrong_checksum_is_discarded(mirror):
    files.write_random_image(mirror.served_image)
    with pytest.raises(WeedbenchError, match=r"001_image\.png: checksum mismatch"):
        download_dataset(mirror)
    assert list(mirror.cached_image.parent.iterdir()) == []
