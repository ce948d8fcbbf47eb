import math
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import REPOSITORY_ROOT, files
from weedbench import WeedbenchError
from weedbench.experiment.config import MAX_COMBINATIONS, SUITE_DIRECTORY, expand_sweep, read_experiment_configs

SUITE_PATHS = sorted([*SUITE_DIRECTORY.glob("*.toml"), *REPOSITORY_ROOT.glob("leaderboards/suites/cwfid-*.toml")])
OPTION_VALUES = st.lists(st.text("abc019.-_/", min_size=1, max_size=4), min_size=1, max_size=3, unique=True)
SWEPT_OPTIONS = st.dictionaries(st.text("xyz_", min_size=1, max_size=3), OPTION_VALUES, min_size=1, max_size=4)


def list_component_names(settings, *keys):
    """Return the component names under `keys` of a suite's table, without their options."""
    values = [settings.get(key, []) for key in keys]
    texts = [text for value in values for text in ([value] if isinstance(value, str) else value)]
    return {text.partition(":")[0] for text in texts}


def test_expand_sweep_varies_last_option_fastest():
    expected = ["a:x=1,y=3,z=p", "a:x=1,y=3,z=q", "a:x=2,y=3,z=p", "a:x=2,y=3,z=q"]
    assert expand_sweep("a:x=[1, 2],y=3,z=[p,q]") == expected


def test_expand_sweep_keeps_brackets_outside_option_values():
    assert expand_sweep("images [old]") == ["images [old]"]


@given(SWEPT_OPTIONS, st.sampled_from([",", ", "]))
def test_expand_sweep_returns_each_combination_once(options, separator):
    texts = expand_sweep("net:" + ",".join(f"{name}=[{separator.join(values)}]" for name, values in options.items()))
    assert len(set(texts)) == len(texts) == math.prod(map(len, options.values()))
    for text in texts:
        combination = dict(option.split("=") for option in text.removeprefix("net:").split(","))
        assert list(combination) == list(options)
        assert all(value in options[name] for name, value in combination.items())
        assert expand_sweep(text) == [text]


def test_expand_sweep_rejects_too_many_combinations():
    with pytest.raises(WeedbenchError, match=f"more than {MAX_COMBINATIONS:,}"):
        expand_sweep("net:" + ",".join(f"x{index}=[0,1]" for index in range(40)))


@pytest.mark.slow
@pytest.mark.parametrize("path", SUITE_PATHS, ids=lambda path: path.stem)
def test_committed_suite_resolves_to_the_components_in_its_file(path):
    content = tomllib.loads(path.read_text("utf-8"))
    configs = read_experiment_configs(path.stem if path.parent == SUITE_DIRECTORY else path, {"data": "demo"})
    for config, table in zip(configs, content.get("runs", [{}]), strict=True):
        settings = content | table
        assert {model.component.name for model in config.models} == list_component_names(settings, "seg", "det", "cls")
        assert {deblurrer.component.name for deblurrer in config.deblurrers} == list_component_names(settings, "deblur")


@pytest.mark.slow
def test_deblurweedseg_grid_has_the_160_settings_of_the_paper():
    (config,) = read_experiment_configs("deblurweedseg-grid", {"data": "demo"})
    assert len({model.label for model in config.models}) == len(config.models) == 160


def test_run_table_overrides_suite_and_flag_overrides_both(tmp_path):
    suite = files.write_text(tmp_path / "suite.toml", "deblur = 'none'\nseed = 1\n[[runs]]\n[[runs]]\nseed = [2, 3]\n")
    assert [config.seeds for config in read_experiment_configs(suite, {})] == [[1], [2, 3]]
    assert [config.seeds for config in read_experiment_configs(suite, {"seed": 0})] == [[0], [0]]


@pytest.mark.parametrize("header", ["", "[[runs]]\n"], ids=["top level", "runs table"])
@pytest.mark.parametrize(("key", "expected"), [("debulr", "deblur"), ("segg", "seg")])
def test_misspelled_suite_key_gets_suggestion(header, key, expected, tmp_path):
    suite = files.write_text(tmp_path / "suite.toml", f"{header}{key} = 'none'")
    with pytest.raises(WeedbenchError, match=rf"suite\.toml.*did you mean '{expected}'"):
        read_experiment_configs(suite, {})


@pytest.mark.parametrize("flags", [{}, {"deblur": "none", "scheme": "sharp-sharp"}, {"deblur": "none", "select": True}])
def test_config_without_required_model_is_rejected(flags):
    with pytest.raises(WeedbenchError, match="--seg"):
        read_experiment_configs(None, flags)
