import pytest
from msgspec.structs import replace

from tests.support.records import CPU, create_record, create_segmentation_images, supply_weights
from weedbench.results.identity import compute_board_id, compute_pipeline_id, get_budget_label


def test_pipeline_id_ignores_seed():
    assert compute_pipeline_id(create_record(seed=1)) == compute_pipeline_id(create_record(seed=2))


def test_pipeline_id_depends_on_training_stage_revision():
    assert compute_pipeline_id(create_record(stage_revisions={"train": 2})) != compute_pipeline_id(create_record())


@pytest.mark.parametrize("stage", ["blur", "score", "quality"])
def test_board_id_depends_on_evaluation_stage_revision(stage):
    assert compute_board_id(create_record(stage_revisions={stage: 2})) != compute_board_id(create_record())


def test_board_id_ignores_model_and_training_revision():
    record = create_record(model="other", stage_revisions={"train": 2})
    assert compute_board_id(record) == compute_board_id(create_record())


@pytest.mark.parametrize(
    "options",
    [
        {"hardware": replace(CPU, name="other CPU")},
        {"training_hardware": replace(CPU, name="other CPU")},
        {"scheme": "sharp-blurred:train_blur=trajectory:severity=2"},
        {"stage_revisions": {"profile": 2}},
    ],
)
def test_pipeline_id_ignores_what_cannot_change_scores(options):
    blur = "trajectory:severity=2.0"
    assert compute_pipeline_id(create_record(blur=blur, **options)) == compute_pipeline_id(create_record(blur=blur))


@pytest.mark.parametrize(
    "options",
    [
        {"hardware": replace(CPU, precision="int8")},
        {"hardware": replace(CPU, runtime="onnxruntime")},
        {"training_hardware": replace(CPU, precision="bfloat16")},
        {"training_hardware": replace(CPU, device="cuda")},
        {"scheme": "sharp-blurred:train_blur=wind"},
        {"data": {"test": "digest", "train": "other"}},
    ],
)
def test_variant_is_another_pipeline_on_same_board(options):
    assert compute_pipeline_id(create_record(**options)) != compute_pipeline_id(create_record())
    assert compute_board_id(create_record(**options)) == compute_board_id(create_record())


def test_board_id_depends_on_test_groups():
    images = [image | {"group": "flight"} for image in create_segmentation_images()]
    assert compute_board_id(create_record(images=images)) != compute_board_id(create_record())


@pytest.mark.parametrize(
    ("role", "deblurrer", "expected"), [("model", None, "unknown"), ("deblurrer", "wranet", "unknown+long")]
)
def test_format_1_budget_of_supplied_weights_is_unknown(role, deblurrer, expected):
    record = supply_weights(create_record(deblurrer=deblurrer), role, "long")
    assert get_budget_label(replace(record, format=1)) == expected
