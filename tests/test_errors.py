import pickle

import numpy as np
import pytest

from weedbench.errors import InvalidFileError, create_unknown_name_error, format_error_location, truncate_list


def test_unknown_name_error_suggests_closest_name():
    assert "did you mean 'wranet'" in str(create_unknown_name_error("deblurrer", "WRANNet", ["nafnet", "wranet"]))


def test_unknown_name_error_does_not_suggest_dissimilar_name():
    assert str(create_unknown_name_error("blur", "xyz", ["wind"])) == "unknown blur 'xyz'. Known: wind"


def test_invalid_file_error_keeps_location_when_pickled():
    assert str(pickle.loads(pickle.dumps(InvalidFileError("a.txt", "invalid box", 3)))) == "a.txt:3: invalid box"


def test_error_location_skips_library_frames():
    with pytest.raises(ValueError, match="array") as caught:
        np.stack([])
    assert f"(in test_errors.py, line {caught.tb.tb_lineno})" in format_error_location(caught.value)


@pytest.mark.parametrize(("items", "expected"), [("ab", "a, b"), ("abcd", "a, b, and 2 more")])
def test_truncate_list_counts_omitted_items(items, expected):
    assert truncate_list(list(items), 2) == expected
