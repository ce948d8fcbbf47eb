"""The content of the report: one section per dataset and task."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from matplotlib.figure import Figure
from msgspec.structs import replace

from weedbench.data.scheme import describe_variants
from weedbench.reporting import charts
from weedbench.reporting.assets import ChartExporter, encode_chart, encode_image_file
from weedbench.reporting.side_by_side import Viewer, build_viewer
from weedbench.reporting.tables import PageTable, build_quoted_table, build_ranking_table
from weedbench.results import layout
from weedbench.results.identity import get_evaluation_revisions, list_test_groups
from weedbench.results.membership import is_as_captured
from weedbench.results.quoted import load_quoted_rows
from weedbench.results.ranking import aggregate_seeds, expand_hardware, rank_rows
from weedbench.results.rows import NO_COMPONENT, Row
from weedbench.results.schema import DatasetOrigin, NetworkRecord, Record, TrainingRecord
from weedbench.results.store import ResultStore

# These limits bound the rendering time and the file size. Exporting the charts lifts the first two.
MAX_SECTIONS_WITH_CHARTS = 4
MAX_CHARTS_PER_KIND = 2
MAX_CONFUSION_MATRICES = 6
MAX_CONFUSION_CLASSES = 16
MAX_FIGURE_CANDIDATES = 200
MAX_LEADING_TABLES = 2

RankingGroup = Sequence[Row]


@dataclass(frozen=True)
class ConfusionMatrix:
    label: str
    classes: list[str]
    counts: list[list[int]]

    @property
    def fractions(self) -> list[list[float]]:
        """The counts, normalised per true class."""
        return [[count / max(sum(row), 1) for count in row] for row in self.counts]


@dataclass(frozen=True)
class StoredFigure:
    label: str
    url: str


@dataclass
class Section:
    """What the page shows for one dataset and task. Charts are data URLs."""

    dataset: str
    task: str
    origin: DatasetOrigin
    tables: list[PageTable]
    quoted_tables: list[PageTable]
    has_charts: bool
    viewers: list[Viewer] = field(default_factory=list)
    severity_charts: list[str] = field(default_factory=list)
    training_charts: list[str] = field(default_factory=list)
    confusion_matrices: list[ConfusionMatrix] = field(default_factory=list)
    figures: dict[str, StoredFigure] = field(default_factory=dict)  # by file stem


class SectionBuilder:
    """Builds the sections for `rows`, which has one row per run."""

    def __init__(self, store: ResultStore, rows: Sequence[Row], exporter: ChartExporter | None) -> None:
        self.store = store
        self.groups = layout.split_ranking_groups(rank_rows(aggregate_seeds(rows)))
        self.exporter = exporter
        self.max_chart_count = None if exporter else MAX_CHARTS_PER_KIND

    def build_leading_tables(self) -> list[PageTable]:
        """Build the tables that open a page without benchmark entries."""
        pairs = _sort_by_priority(self.groups, layout.format_group_titles(self.groups))
        return [build_ranking_table(group, title, is_compact=True) for group, title in pairs[:MAX_LEADING_TABLES]]

    def build_sections(self) -> list[Section]:
        section_groups: dict[tuple[str, str], list[RankingGroup]] = {}
        for group in self.groups:
            section_groups.setdefault((group[0].dataset, group[0].task), []).append(group)
        keys_by_priority = sorted(
            section_groups, key=lambda key: max(map(_get_priority, section_groups[key])), reverse=True
        )
        keys_with_charts = keys_by_priority if self.exporter else keys_by_priority[:MAX_SECTIONS_WITH_CHARTS]
        return [self._build_section(groups, key in keys_with_charts) for key, groups in section_groups.items()]

    def _build_section(self, groups: Sequence[RankingGroup], has_charts: bool) -> Section:
        main_group = max(groups, key=_get_priority)
        rows = [row for group in groups for row in group]
        first_row = rows[0]
        titles = layout.format_group_titles(groups)
        if self.exporter:
            for group, title in zip(groups, titles, strict=True):
                _export_cost_charts(self.exporter, group, title)
        quoted_tables = layout.build_quoted_tables(load_quoted_rows([first_row.dataset], first_row.task))
        section = Section(
            dataset=first_row.dataset,
            task=first_row.task,
            origin=first_row.records[0].origin,
            tables=[build_ranking_table(group, title) for group, title in _sort_by_priority(groups, titles)],
            quoted_tables=list(map(build_quoted_table, quoted_tables)),
            has_charts=has_charts,
        )
        if has_charts:
            section.viewers = self._build_viewers(groups, titles)
            prioritised_rows = [*main_group, *rows]
            section.severity_charts = self._draw_severity_charts(rows)
            section.training_charts = self._draw_training_charts(prioritised_rows)
            section.confusion_matrices = self._build_confusion_matrices(main_group[:MAX_CONFUSION_MATRICES])
            section.figures = self._load_figures(prioritised_rows)
        return section

    def _build_viewers(self, groups: Sequence[RankingGroup], titles: Sequence[str]) -> list[Viewer]:
        """Build the side-by-side viewers of the largest groups that have panels."""
        pairs = _sort_by_priority(groups, titles)
        viewers = (build_viewer(self.store, group, title) for group, title in pairs if len(group) > 1)
        return list(islice(filter(None, viewers), self.max_chart_count))

    def _embed_chart(self, figure: Figure, name: str) -> str:
        """Return the data URL of a chart, and export the chart if there is an exporter."""
        if self.exporter:
            self.exporter.save_chart(figure, name)
        return encode_chart(figure)

    def _draw_severity_charts(self, rows: Sequence[Row]) -> list[str]:
        """Draw one chart per blur, budget and test data that has results at several severities."""
        sweeps: dict[tuple[str, str], list[Row]] = {}
        for row in rows:
            if row.input_variant == "blurred" and row.main_score is not None:
                title = f"{row.dataset}: blur {charts.split_severity(row.blur)[0]}, budget {row.budget}"
                record = row.records[0]
                test_data = [
                    record.spec.data.get("test"),
                    list_test_groups(record),
                    get_evaluation_revisions(record.spec),
                ]
                sweeps.setdefault((title, str(test_data)), []).append(row)
        sweeps = {key: sweep for key, sweep in sweeps.items() if len({row.blur for row in sweep}) > 1}
        titles = layout.disambiguate_titles([title for title, _ in sweeps], [sweep[0] for sweep in sweeps.values()])
        return [
            self._embed_chart(charts.draw_severity_chart(sweep, title), f"severity {title}")
            for title, sweep in zip(titles[: self.max_chart_count], sweeps.values(), strict=False)
        ]

    def _draw_training_charts(self, rows: Sequence[Row]) -> list[str]:
        title = f"{rows[0].dataset}: {rows[0].task}"
        return [
            self._embed_chart(charts.draw_training_chart(trainings, title), f"training {role} {title}")
            for role in ("deblurrer", "model", "joint")
            if (trainings := self._collect_trainings(rows, role))
        ]

    def _collect_trainings(self, rows: Sequence[Row], role: str) -> dict[str, TrainingRecord]:
        """Return the training of each distinct checkpoint in `role`, by legend label."""
        trainings: dict[str, TrainingRecord] = {}
        checksums = set()
        for row in rows:
            record = row.records[0]
            network = _get_trained_network(record, role)
            if network is None or network.training is None or network.sha256 in checksums:
                continue
            checksums.add(network.sha256)
            label = _format_training_label(row, role)
            trainings[f"{label} ({record.run})" if label in trainings else label] = network.training
        return trainings

    def _build_confusion_matrices(self, rows: Sequence[Row]) -> list[ConfusionMatrix]:
        matrices = []
        for row, label in zip(rows, layout.format_row_labels(rows), strict=True):
            record = row.records[0]
            counts_json = record.scores.get("confusion")
            if isinstance(counts_json, str) and len(record.classes) <= MAX_CONFUSION_CLASSES:
                matrix = ConfusionMatrix(label, record.classes, json.loads(counts_json))
                matrices.append(matrix)
                if self.exporter:
                    figure = charts.draw_confusion_chart(matrix.fractions, matrix.classes, label)
                    self.exporter.save_chart(figure, f"confusion {row.dataset} {label}")
        return matrices

    def _load_figures(self, rows: Sequence[Row]) -> dict[str, StoredFigure]:
        """Load each figure from the first row that has it. Except for `extremes`, rows with a deblurrer come first."""
        deblurred_first = sorted(rows, key=lambda row: row.deblurrer == NO_COMPONENT)
        candidates = {"extremes": rows, **dict.fromkeys(("before", "after", "gradcam"), deblurred_first)}
        figures = {}
        for stem, candidate_rows in candidates.items():
            for row in candidate_rows[:MAX_FIGURE_CANDIDATES]:
                path = self.store.get_figure_directory(row.records[0].run) / f"{stem}.png"
                if path.is_file():
                    figures[stem] = StoredFigure(layout.format_row_label(row), encode_image_file(path))
                    break
        return figures


def _get_priority(group: RankingGroup) -> tuple[bool, int]:
    """Return a sort key that prefers comparisons on blurred images, then larger groups."""
    return len(group) > 1 and group[0].input_variant != "sharp", len(group)


def _sort_by_priority(groups: Sequence[RankingGroup], titles: Sequence[str]) -> list[tuple[RankingGroup, str]]:
    return sorted(zip(groups, titles, strict=True), key=lambda pair: _get_priority(pair[0]), reverse=True)


def _export_cost_charts(exporter: ChartExporter, group: RankingGroup, title: str) -> None:
    """Save the memory and latency on each hardware. The first chart also has the MACs and parameters."""
    rows = [row for row in group if row.main_score is not None]
    row_counts = Counter(row.hardware for row in expand_hardware(rows) if row.cost)
    for index, (hardware, _) in enumerate(row_counts.most_common()):
        exporter.save_chart(charts.draw_cost_chart(rows, title, hardware, index == 0), f"cost {title}")


def _get_trained_network(record: Record, role: str) -> NetworkRecord | None:
    """Return the network that holds the curve of `role`. A joint training has its own loss, and so its own chart."""
    deblurrer, model = record.networks.get("deblurrer"), record.networks.get("model")
    if not record.spec.joint:
        return record.networks.get(role)
    if role != "model":
        return deblurrer if role == "joint" else None
    curves = [network.training.curve for network in (deblurrer, model) if network and network.training]
    return None if len(curves) == 2 and curves[0] == curves[1] else model  # a frozen model had its own training


def _format_training_label(row: Row, role: str) -> str:
    record = row.records[0]
    if role == "joint":
        label = layout.format_row_label(row)
    else:
        name = row.deblurrer if role == "deblurrer" else _format_model_label(row, record)
        label = ", ".join([name, *layout.describe_training(replace(row, joint=False))])
    return f"{label}, first fold" if record.folds else label


def _format_model_label(row: Row, record: Record) -> str:
    images = describe_variants(record.spec.sides.train, is_as_captured(record))
    label = f"{record.spec.model.label if record.spec.model else row.model} on {images} images"
    return label if row.preprocess == NO_COMPONENT else f"{label} after {row.preprocess}"
