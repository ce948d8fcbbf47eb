from weedbench import Recipe
from weedbench.tasks import get_network_spec
from weedbench.training.budget import Budget


def count_steps(budget, macs_per_step=1e10, **recipe_fields):
    return budget.count_steps(get_network_spec("segmenter"), Recipe(**recipe_fields), macs_per_step, 33)


def test_step_count_is_inversely_proportional_to_macs():
    assert count_steps(Budget("standard"), 1e10) == 4 * count_steps(Budget("standard"), 4e10)


def test_long_budget_is_twice_standard_budget():
    assert count_steps(Budget("long")) == 2 * count_steps(Budget("standard"))


def test_paper_budget_converts_epochs_to_steps():
    assert count_steps(Budget("paper"), batch=2, epochs=150) == 150 * 17


def test_explicit_step_count_overrides_budget():
    assert count_steps(Budget("paper", 7)) == 7
