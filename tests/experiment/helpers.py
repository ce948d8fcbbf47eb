"""Component names and result readers that the experiment tests share."""

from tests.support import SMALL_DEMO, get_tiny_plugin
from weedbench.results.store import ResultStore

DEBLURRER = get_tiny_plugin("Deblurrer")
SEGMENTER = get_tiny_plugin("Segmenter")
# A trial with every default stage. One thread makes its weights reproducible across processes.
REPRODUCIBLE_OPTIONS = {
    "deblur": DEBLURRER,
    "seg": SEGMENTER,
    "scheme": "restored-restored",
    "steps": 4,
    "data": SMALL_DEMO,
    "hardware": "cpu-1",
    "precision": "float32",
}


def list_trained_labels(run):
    """Return the labels of the networks that the last call of the `run` fixture trained."""
    stages = [stage for stage in run.stages if stage.name == "train"]
    return [stage.config.label for stage in stages if not stage.config.uses_supplied_weights]


def read_records(directory):
    return ResultStore(directory).read_records()


def read_reproducible_fields(directory):
    """Return the run id, per-image statistics and weight checksums of each record."""
    return [
        (record.run, record.images, {role: network.sha256 for role, network in record.networks.items()})
        for record in read_records(directory)
    ]
