from weedbench.results.quoted import load_quoted_rows


def test_quoted_rows_ignore_dataset_options():
    assert {row["dataset"] for row in load_quoted_rows(["cwfid:split=paper"], "segmentation")} == {"cwfid"}


def test_quoted_rows_of_another_task_are_omitted():
    assert load_quoted_rows(["cwfid"], "detection") == []
