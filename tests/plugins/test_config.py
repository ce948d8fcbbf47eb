import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import files
from weedbench import WeedbenchError
from weedbench.plugins.config import parse_options, resolve_component
from weedbench.plugins.options import list_harness_options

BUILDER = "def build(size=2, rate: float = 1.0, note: str = '', on=False, limit: int | None = 5, **rest): ..."
TEXT_VALUES = st.text("abcXYZ019_-,:/", max_size=10)


@pytest.fixture(scope="module")
def plugin_path(tmp_path_factory):
    return files.write_text(tmp_path_factory.mktemp("plugin") / "my, net.py", BUILDER)


def test_options_are_converted_to_builder_types(plugin_path):
    config = resolve_component("blur", f"{plugin_path}:build:size=3,rate=2,note=1,2,on=True,other=(1, 2),seed=4")
    assert config.options == {"size": 3, "rate": 2.0, "note": "1,2", "on": True, "other": (1, 2)}
    assert type(config.options["rate"]) is float
    assert config.settings == {"seed": 4}


def test_explicit_default_does_not_change_fingerprint(plugin_path):
    expected = resolve_component("blur", str(plugin_path)).fingerprint
    assert resolve_component("blur", f"{plugin_path}:rate=1").fingerprint == expected


@pytest.mark.parametrize("text", ["on=1", "rate=nan", "limit=1.5", "size", "size=1,size=2"])
def test_invalid_option_is_rejected(text, plugin_path):
    with pytest.raises(WeedbenchError, match=text.partition("=")[0]):
        resolve_component("blur", f"{plugin_path}:build:{text}")


@given(st.dictionaries(st.text("abc_", min_size=1, max_size=6), TEXT_VALUES))
def test_parse_options_inverts_joining(options):
    assert parse_options(",".join(f"{name}={value}" for name, value in options.items()), "test") == options


@given(
    options=st.fixed_dictionaries(
        {},
        optional={
            "size": st.integers(),
            "rate": st.floats(allow_nan=False, allow_infinity=False),
            "note": TEXT_VALUES,
            "on": st.booleans(),
            "limit": st.none() | st.integers(),
            "seed": st.integers(0, 99),
        },
    )
)
def test_label_resolves_to_same_config(options, plugin_path):
    config = resolve_component("blur", str(plugin_path), **options)
    assert resolve_component("blur", f"{plugin_path}:build:{config.label.partition(':')[2]}") == config


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("deblurrer", {"tile"}), ("segmenter", {"tile", "scale"}), ("detector", {"tile", "scale"}), ("classifier", set())],
)
def test_size_options_depend_on_kind(kind, expected):
    assert {option.name for option in list_harness_options(kind)} & {"tile", "scale"} == expected
