"""A results directory keeps each image in the split that an earlier run drew for it."""

from weedbench.data.dataset import Dataset
from weedbench.results.store import ResultStore


def describe_draw(dataset: Dataset) -> str:
    """Describe the settings of a drawn split. Changing them starts a new split."""
    return f"seed={dataset.split_seed},shares={'/'.join(f'{value:.6g}' for value in dataset.split_fractions)}"


def pin_stored_splits(dataset: Dataset, store: ResultStore) -> None:
    draw = describe_draw(dataset)
    is_default_draw = draw == describe_draw(Dataset([], []))
    dataset.pin_splits(store.read_split_assignments(dataset.name, draw, is_default_draw))
