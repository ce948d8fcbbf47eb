import logging

import pandas as pd
import pytest

import weedbench
from tests.experiment.helpers import DEBLURRER, SEGMENTER, list_trained_labels
from tests.support import SMALL_DEMO, TINY_NETWORKS_FILE, files, get_tiny_plugin, patch_profiler
from weedbench.results.leaderboard import find_inconsistencies
from weedbench.results.store import ResultStore

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("run")


@pytest.fixture(scope="module")
def table(run_directory):
    """Return the rows of the five default schemes."""
    directories = {"out": run_directory / "out", "cache": run_directory / "cache"}
    with pytest.MonkeyPatch.context() as patch:
        patch_profiler(patch)
        return weedbench.run(deblur=DEBLURRER, seg=SEGMENTER, data=SMALL_DEMO, steps=2, hardware="cpu", **directories)


def test_run_returns_row_per_scheme(table):
    assert list(zip(table.scheme, table.deblurrer, strict=True)) == [
        ("sharp-sharp", "none"),
        ("sharp-blurred", "none"),
        ("blurred-blurred", "none"),
        ("sharp-restored", "tiny.Deblurrer"),
        ("restored-restored", "tiny.Deblurrer"),
    ]


def test_run_leaves_unmeasured_values_empty(table):
    assert table.gpu_memory_mib.isna().all()
    assert table.lpips.isna().all()
    assert list(table.scheme[table.psnr.isna()]) == ["sharp-sharp"]


def test_run_writes_consistent_leaderboard(table, run_directory):
    (table_path,) = (run_directory / "out").glob("*.csv")
    assert sorted(pd.read_csv(table_path).run) == sorted(table.run)
    assert list(find_inconsistencies(ResultStore(run_directory / "out"))) == []


def test_run_records_no_local_paths(table, run_directory):
    contents = [path.read_text("utf-8") for path in (run_directory / "out").rglob("*.json")]
    assert len(contents) >= len(table)
    for content in contents:
        assert str(run_directory) not in content
        assert str(TINY_NETWORKS_FILE) not in content


def test_run_trains_classifier_with_and_without_preprocessor(run, tmp_path):
    for index in range(20):
        pixels = weedbench.read_image(files.write_random_image(tmp_path / "noise.png")) // 4
        pixels[..., index % 2] += 150
        files.write_image(tmp_path / "plants" / ("crop", "weed")[index % 2] / f"{index}.png", pixels)
    model = get_tiny_plugin("build_classifier")
    table = run(cls=model, data=tmp_path / "plants", scheme="sharp-sharp", preprocess="none", clahe=True, steps=30)
    assert list(table.preprocess) == ["none", "clahe"]
    assert list(table.accuracy) == [1, 1]
    assert len(list_trained_labels(run)) == 2


def test_run_sends_messages_to_logging(run, caplog):
    with caplog.at_level(logging.INFO, "weedbench"), pytest.raises(weedbench.RowsFailed):
        run(deblur=get_tiny_plugin("Deblurrer", "fault=nan"))
    levels = {record.levelname for record in caplog.records if record.name.startswith("weedbench.")}
    assert levels == {"INFO", "WARNING"}


def test_run_prints_nothing(run, capfd):
    run(deblur=DEBLURRER, seg=SEGMENTER, scheme="sharp-restored")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"deblur": "wrannet"}, "did you mean 'wranet'"),
        ({"deblur": "wranet:widht=3"}, "did you mean 'width'"),
        ({"deblur": "wranet:width=wide"}, "width=wide: expected int"),
        ({"deblur": "wranet:case=9"}, "one of 1, 2"),
        ({"deblur": "wranet:weights=absent.pth"}, "absent.pth: no such file"),
        ({"deblur": f"wranet:weights={TINY_NETWORKS_FILE}"}, "tiny.py: not a"),
        ({"scheme": "sharp-restored"}, "needs --deblur"),
        ({"steps": 0}, "steps must be at least 1"),
        ({"budget": "standart"}, "did you mean 'standard'"),
        ({"budget": "paper"}, "no paper_recipe"),
        ({"hardware": "cuda:63"}, "does not find"),
        ({"data": "rice"}, "--data-root DIR. Get it from https://figshare"),
        ({"data": "absent/directory"}, "absent/directory: no such"),
        ({"suite": "severty"}, "did you mean 'severity'"),
    ],
)
def test_run_rejects_invalid_argument_before_writing(options, message, run, tmp_path):
    scheme = "sharp-restored" if "deblur" in options else None
    with pytest.raises(weedbench.WeedbenchError, match=message):
        run(**{"seg": SEGMENTER, "scheme": scheme, **options})
    assert not (tmp_path / "out").exists()
    assert run.stage_names == []
