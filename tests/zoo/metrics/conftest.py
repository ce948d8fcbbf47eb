import numpy as np
import pytest

from weedbench import Dataset, Sample
from weedbench.metrics.plugin import MetricPlugin
from weedbench.plugins.config import resolve_component


@pytest.fixture
def score_masks():
    """Return a function that scores (truth, prediction) pairs of masks with a metric, for soil, crop and weed."""

    def score(metric_text, *pairs, **dataset_options):
        samples = [Sample(str(index), None, mask=np.array(pair[0], np.uint8)) for index, pair in enumerate(pairs)]
        dataset = Dataset(["soil", "crop", "weed"], samples, **dataset_options)
        metric = MetricPlugin.from_dataset(resolve_component("metric", metric_text), dataset)
        predictions = [np.array(prediction, np.uint8) for _, prediction in pairs]
        return metric.aggregate(list(map(metric.compute_statistics, samples, predictions)))

    return score
