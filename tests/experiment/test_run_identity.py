"""A run id changes when the result can change, and only then."""

import numpy as np
import pytest

import weedbench
from tests.experiment.helpers import SEGMENTER, read_records
from tests.support import files, get_tiny_plugin
from weedbench.results.store import ResultStore

pytestmark = pytest.mark.slow


def test_training_precision_distinguishes_run_ids(run, tmp_path):
    options = {"seg": SEGMENTER, "scheme": "sharp-sharp"}
    run(**options, precision="bfloat16")
    trained_in_bfloat16 = run(**options)
    assert "train" not in run.stage_names
    trained_in_float32 = run(**options, cache=tmp_path / "other")
    assert trained_in_bfloat16.run[0] != trained_in_float32.run[0]
    assert trained_in_bfloat16.pipeline[0] != trained_in_float32.pipeline[0]


@pytest.mark.parametrize(("scheme", "train_blur"), [("augmented-blurred", "trajectory"), ("sharp-blurred", "wind")])
def test_redundant_train_blur_gives_the_same_row(scheme, train_blur, run):
    table = run(seg=SEGMENTER, scheme=[scheme, f"{scheme}:train_blur={train_blur}"])
    assert list(table.scheme) == [scheme]


def test_new_groups_give_a_grouped_interval(run, tmp_path):
    for index in range(14):
        split = "train" if index < 4 else "val" if index < 6 else "test"
        name = f"flight{index // 2}_{index}.png"
        files.write_random_image(tmp_path / "field" / split / "images" / name)
        files.write_mask(tmp_path / "field" / split / "masks" / name, [0, 1, 2])
    data = files.write_text(tmp_path / "field.toml", 'root = "field"\nclasses = ["soil", "crop", "weed"]\n')
    assert run(seg=SEGMENTER, scheme="sharp-sharp", data=data).interval_low.notna().all()
    # Four test groups are too few for an interval.
    assert run(seg=SEGMENTER, scheme="sharp-sharp", data=rf"{data}:group=flight\d").interval_low.isna().all()


def test_results_directory_pins_a_drawn_split(run, tmp_path):
    """With three images every split is filled by force, which a stateless draw would undo as images are added."""
    data = files.write_mask_dataset(tmp_path / "field", count=3)
    run(seg=SEGMENTER, scheme="sharp-sharp", data=data)
    before = run.stages[0].context.splits
    for index in range(3, 30):
        files.write_random_image(tmp_path / "field" / "images" / f"p{index}.png")
        files.write_mask(tmp_path / "field" / "masks" / f"p{index}.png", [0, 1, 2])
    run(seg=SEGMENTER, scheme="sharp-sharp", data=data)
    after = run.stages[0].context.splits
    for split, samples in before.items():
        assert {sample.id for sample in samples} <= {sample.id for sample in after[split]}


def test_row_counts_images_with_restoration_artifacts(run, tmp_path):
    for index, split in enumerate(["train", "val", "test", "test"]):
        pixels = np.random.default_rng(index).integers(1, 255, (64, 128, 3), np.uint8)
        if index == 3:
            pixels[:, :96] = 0, 0, 255
        files.write_image(tmp_path / "field" / split / f"p{index}.png", pixels)
    table = run(deblur=get_tiny_plugin("ArtifactDeblurrer"), data=tmp_path / "field")
    assert list(table.restoration_artifacts.dropna()) == [1]
    assert [record.artifacts for record in read_records(tmp_path / "out") if record.artifacts] == [["test/p3"]]


def test_seeds_of_a_pipeline_without_training_count_once(run, tmp_path):
    run(deblur="unsharp", seed=[0, 1, 2])
    assert list(weedbench.leaderboard(tmp_path / "out").n) == [1, 1]


def test_restoring_without_a_deblurrer_is_the_blurred_pipeline(run, tmp_path):
    run(deblur="none", seg=SEGMENTER, scheme=["sharp-blurred", "sharp-restored"])
    assert list(weedbench.leaderboard(tmp_path / "out").scheme) == ["sharp-blurred"]


@pytest.mark.parametrize("is_aligned", [True, False])
def test_only_aligned_pairs_have_psnr_and_ssim(is_aligned, run, tmp_path):
    for index, split in enumerate(["train", "val", "test"]):
        for variant in ("sharp", "blurred"):
            files.write_random_image(tmp_path / "field" / split / variant / f"p{index}.png")
    table = run(deblur="unsharp", blur="real", data=f"{tmp_path / 'field'}:aligned={is_aligned}")
    assert table[["psnr", "ssim"]].notna().to_numpy().tolist() == [[is_aligned, is_aligned]] * 2


def test_changed_gsd_and_roles_update_recorded_run_and_its_metrics(run, tmp_path):
    for index in range(14):
        files.write_random_image(tmp_path / "field" / "images" / f"{index}.png")
        files.write_mask(tmp_path / "field" / "masks" / f"{index}.png", [0, 1, 2])

    def run_with_settings(settings):
        text = f'root = "field"\n{settings}\n[classes]\n0 = "soil"\n1 = "maize"\n2 = "thistle"\n'
        data = files.write_text(tmp_path / "field.toml", text)
        return run(data=data, seg=SEGMENTER, scheme="sharp-sharp", metric="spray").iloc[0]

    first = run_with_settings('gsd_mm = 20\nroles = {maize = "weed"}')
    second = run_with_settings('gsd_mm = 2\nroles = {thistle = "weed"}')
    assert (second.run, run.stage_names) == (first.run, ["metric"])
    weedbench.merge(tmp_path / "out", records=tmp_path / "merged")
    assert weedbench.load(first.run, records=tmp_path / "merged", cache=tmp_path / "cache").gsd_mm == 2
    (record,) = ResultStore(tmp_path / "merged").read_records()
    assert record.class_roles == {"thistle": "weed"}
