"""The viewer that shows the results of several pipelines on the same images."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from weedbench.errors import InvalidFileError
from weedbench.reporting.assets import encode_panel
from weedbench.results.layout import format_row_labels
from weedbench.results.panels import PANELS_FILENAME, RunPanels, StoredPanel, read_panels
from weedbench.results.rows import Row
from weedbench.results.store import ResultStore

MAX_PIPELINES = 16  # bounds the file size

Panels = list[tuple[str, int]]  # each panel's title, and its index in `Viewer.image_urls`


@dataclass
class ViewerSample:
    reference: Panels
    pipelines: dict[int, Panels] = field(default_factory=dict)  # by index in `Viewer.pipelines`


@dataclass
class Viewer:
    """The panels of one ranking group. An image that several panels show is embedded once."""

    title: str
    pipelines: list[str] = field(default_factory=list)
    samples: dict[str, ViewerSample] = field(default_factory=dict)  # by sample id and window
    legend: dict[str, tuple[int, int, int]] = field(default_factory=dict)
    image_urls: list[str] = field(default_factory=list)
    omitted_count: int = 0
    _image_indices: dict[bytes, int] = field(default_factory=dict)

    def add_pipeline(self, label: str, panels: RunPanels) -> None:
        for sample in panels.samples:
            name = f"{sample.id} ({sample.window})"
            if name not in self.samples:
                self.samples[name] = ViewerSample(self._embed_panels(sample.reference))
            self.samples[name].pipelines[len(self.pipelines)] = self._embed_panels(sample.pipeline)
        self.pipelines.append(label)
        self.legend = panels.legend

    def _embed_panels(self, panels: Sequence[StoredPanel]) -> Panels:
        for panel in panels:
            if panel.png not in self._image_indices:
                self._image_indices[panel.png] = len(self.image_urls)
                self.image_urls.append(encode_panel(panel.png))
        return [(panel.title, self._image_indices[panel.png]) for panel in panels]


def build_viewer(store: ResultStore, group: Sequence[Row], title: str) -> Viewer | None:
    """Collect the panels of the best rows of a ranking group. Return None if no row has any."""
    viewer = Viewer(title)
    for row, label in zip(group, format_row_labels(group), strict=True):
        if len(viewer.pipelines) == MAX_PIPELINES:
            break
        for record in row.records:
            directory = store.get_figure_directory(record.run)
            if panels := read_panels(directory):
                rank = f"{row.rank}. " if row.rank else ""
                seed = f", seed {record.spec.seed}" if len(row.records) > 1 else ""
                try:
                    viewer.add_pipeline(f"{rank}{label}{seed}", panels)
                except OSError as error:
                    raise InvalidFileError(directory / PANELS_FILENAME, "invalid image; delete the file") from error
                break
    viewer.omitted_count = len(group) - len(viewer.pipelines)
    return viewer if viewer.pipelines else None
