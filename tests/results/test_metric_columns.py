import numpy as np
from msgspec.structs import replace

from tests.support.records import create_record
from weedbench.metrics.result import MetricColumn, MetricImage, MetricResult
from weedbench.results.metric_columns import (
    apply_metric_results,
    get_metric_columns,
    is_higher_better,
    resample_metric_column,
    select_current_results,
)


def create_result(label="count", key="a", created="1", column="error", images=()):
    columns = {column: MetricColumn(score=float(created), higher_is_better=False)}
    return MetricResult(format=1, label=label, component={}, key=key, columns=columns, images=images, created=created)


def list_column_names(*results):
    """Give each result to a record of its own, as the store reads them: first alone, then together."""
    records = [apply_metric_results([replace(create_record(), metrics=[result])])[0] for result in results]
    return [name for record in apply_metric_results(records) for name in record.scores if name.startswith("error")]


def test_single_variant_has_plain_column_names():
    assert list_column_names(create_result("count:a=1"), create_result("count:a=1", created="2")) == ["error", "error"]


def test_other_options_get_their_own_column():
    results = create_result(), create_result("count:a=1,b=2", "b", "2")
    assert list_column_names(*results) == ["error", "error@count:a=1;b=2"]


def test_older_code_gets_its_own_column():
    assert list_column_names(create_result(), create_result(key="b", created="2")) == ["error@count@a", "error"]


def test_newer_result_replaces_only_same_label_and_column():
    kept = [create_result(column="other"), create_result(key="b", created="2"), create_result("count:a=1")]
    assert select_current_results([create_result(), *kept]) == kept


def test_direction_comes_from_stored_result():
    records = apply_metric_results([replace(create_record(), metrics=[create_result()])])
    assert list(get_metric_columns(records)) == ["error"]
    assert [is_higher_better(score, records) for score in ("error", "lpips", "miou")] == [False, False, True]


def test_resampling_matches_images_by_id():
    record = create_record()
    images = [
        MetricImage(id=image["id"], view=image["view"], ratios={"error": [(index, 1)]})
        for index, image in enumerate(record.images)
    ]
    record = replace(record, metrics=[create_result(images=images[::-1])])
    assert resample_metric_column(record, "error", np.eye(len(images))).tolist() == list(range(len(images)))
