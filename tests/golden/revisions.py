"""The current revisions of the built-in components and of the harness."""

import json
from functools import cache

from click.testing import CliRunner

import weedbench.experiment.trial  # noqa: F401 (it imports every stage)
from weedbench.cli import main
from weedbench.experiment.stages.base import Stage


def get_stage_revisions(base=Stage):
    """Get the revision of each stage by name."""
    revisions = {base.name: base.revision} if "revision" in vars(base) else {}
    for subclass in base.__subclasses__():
        revisions |= get_stage_revisions(subclass)
    return revisions


def select_stage_revisions(*names):
    revisions = get_stage_revisions()
    return {f"stage {name}": revisions[name] for name in names}


# By component name, the module of the extra that it needs.
REQUIRED_MODULES = {
    "ultralytics": "ultralytics",
    "restormer": "spandrel_extra_arches",
    "fftformer": "spandrel",
    "uformer": "spandrel",
    "spandrel": "spandrel_extra_arches",
}


@cache
def list_components(*kinds):
    """List the rows of `weedbench list --json` for the built-in components of `kinds`, by default of all kinds."""
    if kinds:
        return [row for row in list_components() if row["kind"] in kinds]
    result = CliRunner().invoke(main, ["list", "--json"], catch_exceptions=False)
    return [row for row in json.loads(result.stdout) if row["origin"] == "weedbench"]


def select_component_revision(kind, name):
    (row,) = [row for row in list_components(kind) if row["name"] == name]
    return {f"{kind} {name}": row["revision"]}
