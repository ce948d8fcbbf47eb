"""Labels that tell apart the runs of one pipeline under different revisions of its code."""

from collections.abc import Hashable, Sequence

from weedbench.results.identity import EVALUATION_STAGES
from weedbench.results.schema import Record, RunSpec

LATEST = "latest"
# These stages test or time a pipeline, or convert it without changing its accuracy.
NEUTRAL_STAGES = (*EVALUATION_STAGES, "artifacts", "export", "profile")


def get_pipeline_revisions(spec: RunSpec) -> dict[str, int]:
    """Return the revisions of the stages that train and run the pipeline."""
    return {stage: revision for stage, revision in spec.stage_revisions.items() if stage not in NEUTRAL_STAGES}


def label_revisions(records: Sequence[Record]) -> list[str]:
    """Label each run of one pipeline `latest` or `older`. Several older revisions are numbered, the newest first."""
    newest_first = sorted(records, key=_get_recency, reverse=True)
    signatures = list(dict.fromkeys(map(_get_signature, newest_first)))
    older_labels = ["older"] if len(signatures) == 2 else [f"older {number}" for number in range(1, len(signatures))]
    labels = dict(zip(signatures, [LATEST, *older_labels], strict=True))
    return [labels[_get_signature(record)] for record in records]


def _list_code_versions(spec: RunSpec) -> list[tuple[int, str]]:
    """List the revision and the source digest of each component, including teachers."""
    components = [component for component in (spec.deblurrer, spec.preprocess, spec.model) if component]
    teachers = [teacher for component in components if (teacher := component.settings.get("teacher"))]
    return [
        *((component.revision, component.source) for component in components),
        *((teacher["revision"], teacher["source"]) for teacher in teachers),
    ]


def _get_signature(record: Record) -> Hashable:
    return tuple(_list_code_versions(record.spec)), frozenset(get_pipeline_revisions(record.spec).items())


def _get_recency(record: Record) -> tuple[int, str]:
    """Revisions only rise, so they order runs even if an old release ran last. A plugin's edits are ordered by date."""
    revisions = [revision for revision, _ in _list_code_versions(record.spec)]
    revisions += get_pipeline_revisions(record.spec).values()
    return sum(revision - 1 for revision in revisions), record.created
