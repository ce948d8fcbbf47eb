import pytest

import weedbench
from tests.experiment.helpers import SEGMENTER


@pytest.mark.slow
@pytest.mark.parametrize(("enabled", "preprocess"), [(True, "clahe"), (False, "none")])
def test_run_shorthand_equals_preprocess_argument(enabled, preprocess, run):
    (row,) = run(seg=SEGMENTER, scheme="sharp-sharp", clahe=enabled).itertuples()
    assert row.preprocess == preprocess
    assert list(run(seg=SEGMENTER, scheme="sharp-sharp", preprocess=preprocess).run) == [row.run]


@pytest.mark.slow
def test_profile_shorthand_adds_preprocessor():
    table = weedbench.profile(seg=SEGMENTER, clahe=True, size=(64, 48), hardware="cpu")
    assert list(table.stage) == ["pipeline", "preprocess", "segmenter"]
    assert table.name[1] == "clahe"


@pytest.mark.parametrize("function_name", ["run", "profile"])
def test_unknown_keyword_raises_type_error(function_name):
    with pytest.raises(TypeError, match="unexpected keyword argument 'clahee'"):
        getattr(weedbench, function_name)(clahee=True)
