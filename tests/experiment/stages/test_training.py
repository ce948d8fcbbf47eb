import shutil

import pytest
from safetensors.torch import load_file

from tests.experiment.helpers import DEBLURRER, SEGMENTER, list_trained_labels, read_records
from tests.support import files, get_tiny_plugin
from weedbench import WeedbenchError
from weedbench.experiment.supplied_weights import describe_images
from weedbench.models.checkpoint import CheckpointMetadata, read_metadata, save_weights

pytestmark = pytest.mark.slow


def train_weights(run, model, path):
    """Train `model` on sharp images, and copy its checkpoint to `path`."""
    run(seg=model, scheme="sharp-sharp")
    (stage,) = (stage for stage in run.stages if stage.name == "train")
    return shutil.copy(stage.get_weights_path(), path)


@pytest.fixture
def weights(run, tmp_path):
    return train_weights(run, SEGMENTER, tmp_path / "user.safetensors")


def test_segmenter_learns_every_class(run):
    (row,) = run(seg=SEGMENTER, scheme="sharp-sharp", steps=150, data="demo:images=9,width=128,height=96").itertuples()
    assert min(row.iou_soil, row.iou_crop, row.iou_weed) > 0.5


def test_user_supplied_weights_are_scored_without_training(weights, run):
    expected = run(seg=SEGMENTER, scheme="sharp-sharp").miou[0]
    table = run(seg=get_tiny_plugin("Segmenter", f"weights={weights}"))
    assert list_trained_labels(run) == []
    assert table.model_steps.isna().all()
    assert table.miou[0] == expected


def test_rows_identify_user_supplied_weights(weights, run):
    table = run(seg=get_tiny_plugin("Segmenter", f"weights={weights}"))
    assert list(table.scheme) == ["given-sharp", "given-blurred"]
    assert table.pretrained.all()
    assert table.model[0].startswith("tiny.Segmenter:weights=user.safetensors@")


def test_finetune_trains_user_supplied_weights(weights, run):
    table = run(seg=get_tiny_plugin("Segmenter", f"weights={weights},finetune=true"), scheme="sharp-sharp", steps=3)
    assert list(table.model_steps) == [3]


def test_finetune_keeps_learning_rate_multipliers_of_pretrained_layers(run, tmp_path):
    first_path = train_weights(run, get_tiny_plugin("Pretrained"), tmp_path / "first.safetensors")
    model = get_tiny_plugin("Pretrained", f"weights={first_path},finetune=true")
    before = load_file(first_path)
    after = load_file(train_weights(run, model, tmp_path / "second.safetensors"))
    changes = {key: (after[key] - before[key]).abs().max() for key in before}
    assert changes["0.weight"] == 0
    assert 0 < changes["1.weight"] < changes["4.weight"] / 100


def test_weights_depend_on_training_seed_but_not_on_blur_seed(run, tmp_path):
    run(seg=SEGMENTER, scheme="sharp-blurred", seed=[0, 1], blur=["trajectory", "trajectory:seed=1"])
    pairs = [(record.spec.seed, record.networks["model"].sha256) for record in read_records(tmp_path / "out")]
    assert len(pairs) == 4
    assert len(set(pairs)) == len({checksum for _, checksum in pairs}) == 2


@pytest.mark.parametrize(("options", "expected"), [("", "real pairs"), (":aligned=false", "synthetic blur")])
def test_deblurrer_trains_on_real_pairs_only_if_aligned(options, expected, run, tmp_path):
    for index in range(6):
        for variant in ("sharp", "blurred"):
            files.write_random_image(tmp_path / "pairs" / variant / f"{index}.png")
    run(deblur=DEBLURRER, data=f"{tmp_path / 'pairs'}{options}", blur="real")
    (record,) = (record for record in read_records(tmp_path / "out") if record.networks)
    assert record.networks["deblurrer"].trained_on == expected


def test_train_blur_reuses_networks_for_other_test_blurs(run, tmp_path):
    pipeline = {"deblur": DEBLURRER, "seg": SEGMENTER}
    (baseline,) = run(**pipeline, scheme="restored-restored", blur="linear").itertuples()
    scheme = "restored-restored:train_blur=linear"
    linear, defocus = run(**pipeline, scheme=scheme, blur=["linear", "defocus"]).itertuples()
    assert list_trained_labels(run) == []
    assert len({record.networks["model"].sha256 for record in read_records(tmp_path / "out")}) == 1
    assert (linear.miou, linear.psnr) == (baseline.miou, baseline.psnr)
    assert (defocus.scheme, defocus.blur) == (scheme, "defocus")
    assert defocus.psnr != baseline.psnr


def test_teacher_shares_its_training_with_plain_run(run, tmp_path):
    run(seg=get_tiny_plugin("Segmenter", "width=4,lr=0.01"), scheme="sharp-sharp")
    student = get_tiny_plugin("Segmenter", f"teacher={SEGMENTER}:width=4:lr=0.01,batch=2")
    run(seg=student, scheme="sharp-sharp")
    assert list_trained_labels(run) == ["tiny.Segmenter:batch=2,teacher=tiny.Segmenter:lr=0.01:width=4"]


def test_augment_option_overrides_recipe(run, tmp_path):
    run(seg=[SEGMENTER, get_tiny_plugin("Segmenter", "augment=[true,false]")], scheme="sharp-sharp")
    checksums = {record.spec.model.label: record.networks["model"].sha256 for record in read_records(tmp_path / "out")}
    assert checksums["tiny.Segmenter:augment=true"] == checksums["tiny.Segmenter"]
    assert checksums["tiny.Segmenter:augment=false"] != checksums["tiny.Segmenter"]


def test_teacher_changes_student_and_its_pipeline(run, tmp_path):
    table = run(seg=[SEGMENTER, get_tiny_plugin("Segmenter", f"teacher={SEGMENTER}")], scheme="sharp-sharp")
    plain, student = sorted(read_records(tmp_path / "out"), key=lambda record: record.spec.model.label)
    assert table.pipeline.nunique() == 2
    assert plain.networks["model"].sha256 != student.networks["model"].sha256
    assert student.networks["model"].training.macs == pytest.approx(plain.networks["model"].training.macs * 4 / 3)


def test_student_inherits_images_and_budget_of_supplied_teacher(weights, run, tmp_path):
    metadata = read_metadata(weights)
    images = {"0" * 16: next(iter(metadata.training_images.values()))}
    save_weights(weights, load_file(weights), CheckpointMetadata(budget="long", training_images=images))
    student = get_tiny_plugin("Segmenter", f"teacher={SEGMENTER}:weights={weights}")
    run(seg=student, scheme="sharp-sharp")
    actual = read_metadata([stage for stage in run.stages if stage.name == "train"][-1].get_weights_path())
    assert actual.budget == "long+quick:steps=2"
    assert actual.training_images == metadata.training_images | images


def test_teacher_fitted_to_test_images_is_rejected(weights, run):
    context = run.stages[0].context
    images = describe_images(context.splits["test"], context.dataset)
    save_weights(weights, load_file(weights), CheckpointMetadata(training_images=images))
    with pytest.raises(WeedbenchError, match="trained or validated on"):
        run(seg=get_tiny_plugin("Segmenter", f"teacher={SEGMENTER}:weights={weights}"), scheme="sharp-sharp")
