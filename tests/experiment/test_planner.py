import pytest

from tests.experiment.helpers import DEBLURRER, SEGMENTER
from tests.support import SMALL_DEMO, files, get_tiny_plugin
from weedbench import WeedbenchError
from weedbench.experiment.config import read_experiment_configs
from weedbench.experiment.planner import plan_trials
from weedbench.hardware import resolve_hardware
from weedbench.results.store import ResultStore

pytestmark = pytest.mark.slow


@pytest.fixture
def plan(tmp_path):
    """Return a function that lists the trials of the given flags."""

    def list_trials(suite=None, **flags):
        configs = read_experiment_configs(suite, {"data": SMALL_DEMO, **flags})
        return plan_trials(
            configs, resolve_hardware("cpu", "float32"), tmp_path / "cache", ResultStore(tmp_path / "out")
        ).trials

    return list_trials


def test_default_schemes_are_the_five_of_the_paper(plan):
    trials = plan(deblur=DEBLURRER, seg=SEGMENTER)
    assert [(trial.scheme_label, trial.deblurrer is not None) for trial in trials] == [
        ("sharp-sharp", False),
        ("sharp-blurred", False),
        ("blurred-blurred", False),
        ("sharp-restored", True),
        ("restored-restored", True),
    ]


def test_baseline_run_ids_do_not_depend_on_deblurrer(plan):
    expected = [trial.run_id for trial in plan(deblur=DEBLURRER, seg=SEGMENTER)[:3]]
    assert [trial.run_id for trial in plan(deblur="none", seg=SEGMENTER)] == expected


def test_trial_repeated_in_suite_is_planned_once(plan, tmp_path):
    tables = "[[runs]]\ndeblur = 'unsharp:amount=[0.3,0.6]'\n[[runs]]\ndeblur = ['unsharp:amount=0.3', 'none']\n"
    trials = plan(files.write_text(tmp_path / "suite.toml", tables), seg=SEGMENTER, scheme="sharp-restored")
    labels = [trial.deblurrer.label if trial.deblurrer else None for trial in trials]
    assert labels == ["unsharp:amount=0.3", "unsharp:amount=0.6", None]


@pytest.mark.parametrize(
    "flags", [{"blur": "real"}, {"seg": SEGMENTER, "scheme": "blurred-blurred:train_blur=real"}], ids=["test", "train"]
)
def test_real_blur_requires_paired_images(flags, plan):
    with pytest.raises(WeedbenchError, match="no paired blurred image"):
        plan(deblur=DEBLURRER, **flags)


def test_segmenter_requires_masks(plan, tmp_path):
    for index in range(20):
        files.write_random_image(tmp_path / "plants" / ("crop", "weed")[index % 2] / f"{index}.png")
    with pytest.raises(WeedbenchError, match="no mask for a segmenter"):
        plan(seg=SEGMENTER, data=tmp_path / "plants")


def test_train_blur_rejects_user_supplied_weights(plan, tmp_path):
    weights = files.write_text(tmp_path / "weights.safetensors", "not read by the planner")
    with pytest.raises(WeedbenchError, match="train_blur needs"):
        plan(seg=get_tiny_plugin("Segmenter", f"weights={weights}"), scheme="blurred-blurred:train_blur=linear")
