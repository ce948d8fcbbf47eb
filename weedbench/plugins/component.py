"""The declaration of a component, and the hook through which a plugin provides it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pluggy

from weedbench.task_specs import TASK_SPECS

DATA_KINDS = ("dataset", "blur", "scheme", "preprocess")
METRIC_KIND = "metric"
# The harness passes each of these to a metric's builder that has such a parameter. They are not options.
METRIC_ARGUMENTS = ("class_names", "class_roles", "band_names", "gsd_mm", "device")

hookimpl = pluggy.HookimplMarker("weedbench")
"""The decorator that marks a plugin's `weedbench_components` function."""


@dataclass(frozen=True)
class Component:
    """A named builder, which is imported only when it is used.

    Attributes:
        kind: "dataset", "blur", "scheme", "preprocess", "metric", or a task's network kind, such as "segmenter".
        name: The name that selects the component, unique within its kind.
        builder: "package.module:callable". Its keyword arguments are the component's options.
        summary: A one-line description for `weedbench list`.
        license: The license of the code or data.
        citation: The publication to cite.
        source: Where a dataset's files can be downloaded.
        revision: Raise it when results change. A third-party plugin is also identified by its source code, so it
            needs a new revision only for changes outside that code.
        paper_revision: Raise it instead of `revision` when only a network's `paper_recipe` changes.
        inference_revision: Set it if later revisions changed only the training: the oldest revision whose weights
            give the same output as today. Runs and bundles of that revision and later ones still load.
        weight_classes: The class order of the checkpoints that a network's authors publish.
        requires: Importable modules that the plugin does not install by default.
        fixed: The builder arguments that define this variant. They are not options.
        default: Whether this scheme runs when none is named. The built-in dataset and blur defaults set it too.
        passthrough: Whether this deblurrer returns its input, so that the harness can skip it.
        reads_paths: Whether this dataset's `root` option receives the PATH of `--data PATH`.
        source_digest: For built-in components, the constant that replaces the digest of the source code in the
            fingerprint. It is ignored for all other plugins.
    """

    kind: str
    name: str
    builder: str
    summary: str = ""
    license: str = ""
    citation: str = ""
    source: str = ""
    revision: int = 1
    requires: tuple[str, ...] = ()
    fixed: Mapping[str, object] = field(default_factory=dict)
    default: bool = False
    passthrough: bool = False
    reads_paths: bool = False
    source_digest: str | None = None
    paper_revision: int = 1
    weight_classes: tuple[str, ...] = ()
    inference_revision: int | None = None

    def supports_revision(self, revision: int) -> bool:
        """Whether this code reproduces the inference of a run that recorded `revision`."""
        return (self.inference_revision or self.revision) <= revision <= self.revision


def list_kinds() -> list[str]:
    """List the component kinds, including the network kind of every registered task."""
    return [*DATA_KINDS, *(spec.kind for spec in TASK_SPECS.values()), METRIC_KIND]


@pluggy.HookspecMarker("weedbench")
def weedbench_components() -> list[Component]:
    """Return the components of this plugin."""
    raise NotImplementedError
