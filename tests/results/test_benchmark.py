"""The built-in definition of the benchmark agrees with the components and with the committed files."""

import pytest

import weedbench
from tests.support import REPOSITORY_ROOT
from weedbench.checks.submissions import find_protocol_violations
from weedbench.deployment.bundle import read_bundle
from weedbench.experiment.reference_weights import find_reference_weights
from weedbench.plugins.config import resolve_component
from weedbench.results.benchmark import DEFINITION_VARIABLE, load_benchmark
from weedbench.results.identity import normalize_label
from weedbench.results.store import ResultStore

WEIGHTS_DIRECTORY = REPOSITORY_ROOT / "weights"
MAX_WEIGHTS_BYTES = 30 * 10**6


def test_installed_blurs_have_the_labels_and_revisions_of_the_definition():
    benchmark = load_benchmark()
    blurs = {condition.blur for dataset in benchmark.datasets for condition in dataset.conditions if condition.blur}
    for blur in {benchmark.train_blur, *blurs}:
        config = resolve_component("blur", blur.label)
        assert (normalize_label(config.label), config.component.revision) == (
            normalize_label(blur.label),
            blur.revision,
        )


def test_evaluation_stages_have_the_revisions_of_the_definition():
    from weedbench.experiment.stages.metrics import QualityStage, ScoreStage
    from weedbench.experiment.stages.views import BlurStage

    revisions = {stage.name: stage.revision for stage in (BlurStage, ScoreStage, QualityStage) if stage.revision > 1}
    assert revisions == load_benchmark().evaluation_revisions


def test_invalid_definition_names_its_file(tmp_path, monkeypatch):
    path = tmp_path / "mine.toml"
    path.write_text("version = 1\nbugdet = 'quick'\n")
    monkeypatch.setenv(DEFINITION_VARIABLE, str(path))
    with pytest.raises(weedbench.InvalidFileError, match=r"mine\.toml.*budget"):
        load_benchmark()


@pytest.mark.slow
def test_committed_entries_follow_the_protocol():
    assert list(find_protocol_violations(ResultStore(REPOSITORY_ROOT / "leaderboards"))) == []


@pytest.mark.parametrize("dataset", load_benchmark().datasets, ids=lambda dataset: dataset.name)
def test_committed_reference_is_sharp_trained_on_the_protocol_split(dataset):
    if not dataset.reference.sha256:
        pytest.skip("the reference segmenter is not published")
    spec = read_bundle(find_reference_weights(dataset, WEIGHTS_DIRECTORY).parent).manifest.provenance.spec
    expected = (dataset.reference.segmenter, "sharp", dataset.data, load_benchmark().budget)
    assert (spec.model.label, spec.sides.train, spec.data, spec.budget) == expected


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(WEIGHTS_DIRECTORY.glob("*/bundle.json")), ids=lambda path: path.parent.name)
def test_committed_bundle_loads_with_the_installed_code(path):
    image = weedbench.create("dataset", "demo:width=64,height=64").samples()[0].image
    assert weedbench.load(path, hardware="cpu", precision="float32")(image).mask.shape == (64, 64)


def test_committed_weights_are_within_the_size_limit():
    assert 0 < sum(path.stat().st_size for path in WEIGHTS_DIRECTORY.rglob("*")) <= MAX_WEIGHTS_BYTES
