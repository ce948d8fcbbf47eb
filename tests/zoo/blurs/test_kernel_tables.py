import pytest

import weedbench
from weedbench_zoo.blurs.kernel_tables import read_kernel_table

KERNEL = [[0, 0.1, 0], [0.15, 0.5, 0.2], [0, 0.05, 0]]
COMMAS = "0,0.1,0\n0.15,0.5,0.2\n0,0.05,0\n"
SEMICOLONS = "0;0,1;0\n0,15;0,5;0,2\n0;0,05;0\n"


def read_table(text, directory):
    file = directory / "kernel.csv"
    file.write_bytes(text.encode())
    return read_kernel_table(file).tolist()


@pytest.mark.parametrize(
    "text",
    [
        COMMAS,
        COMMAS.replace(",", ", "),
        COMMAS.replace(",", ";"),
        COMMAS.replace(",", "   "),
        COMMAS.replace("\n", ",,\r\n") + ",,,,\r\n",
        SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        "\ufeff" + SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        "PSF, measured at 3 m;;\n\nx1;x2;x3\n" + SEMICOLONS,
        "# comment\n" + COMMAS,
        "0,1,2\n" + COMMAS,
        ",0,1,2\n0,0,0.1,0\n1,0.15,0.5,0.2\n2,0,0.05,0\n",
        "row,a,b,c\ntop,0,0.1,0\nmiddle,0.15,0.5,0.2\nbottom,0,0.05,0\n",
        '0,"0,1",0\n"0,15","0,5","0,2"\n0,"5,0E-02",0\n',
    ],
)
def test_table_dialects_give_same_kernel(text, tmp_path):
    assert read_table(text, tmp_path) == KERNEL


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0,1,2\n1,4,1\n2,1,0\n", [[0, 1, 2], [1, 4, 1], [2, 1, 0]]),
        ("0,1\n0,1\n", [[0, 1], [0, 1]]),
        ("1.250,2\n", [[1.25, 2]]),
        ("1,250;0,5\n", [[1.25, 0.5]]),
        ("1\n2\n", [[1], [2]]),
    ],
)
def test_weights_are_not_taken_for_labels_or_separators(text, expected, tmp_path):
    assert read_table(text, tmp_path) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,25\n0,5\n0,25\n", "separators or decimal marks"),
        ("1;2\n900;1,200\n", ":2: ',' in 1,200 could be a decimal mark or a thousands separator"),
        ("0,5;1.200\n", "thousands separator"),
        ("0,1,2\n1,2,1\n2,4,2\n1,2,1\n", ":1: this row could hold column numbers"),
        (SEMICOLONS.replace(";", ","), ":2: has 6 values, but line 1 has 4"),
        ("O,0.1,0\n" + COMMAS, ":1: expected a number .* got 'O'"),
        (",0.1,0\n" + COMMAS, ":1: expected a number .* got ''"),
        (",15,30\n25,40,7\n", ":1: expected a number .* got ''"),
        ("#DIV/0!,0.1,0\n" + COMMAS, ":1: expected a number .* got '#DIV/0!'"),
        ("a,b\n", "no row of numbers"),
        ("", "no row of numbers"),
    ],
)
def test_ambiguous_or_invalid_table_is_rejected(text, message, tmp_path):
    with pytest.raises(weedbench.InvalidFileError, match=message):
        read_table(text, tmp_path)
