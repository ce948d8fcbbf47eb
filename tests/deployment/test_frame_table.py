import io

from weedbench.deployment.frame_table import FrameTable


def test_failure_before_first_success_gets_all_columns():
    table = FrameTable(file := io.BytesIO())
    table.add_failure(0, 0.0, "=bad")
    table.add_frame(2, 0.5, {"count_a\nb": 3})
    assert file.getvalue() == b'frame,time_s,"count_a\nb",error\n0,0.0,,\'=bad\n2,0.5,3,\n'


def test_summary_has_means_and_modes_of_successful_frames():
    table = FrameTable(io.BytesIO())
    for index, (count, name) in enumerate([(1, "crop"), (2, "weed"), (6, "weed")]):
        table.add_frame(index, index / 10, {"count_weed": count, "class": name})
    table.add_failure(3, 0.3, "bad")
    assert table.summarize_frames() == {"count_weed": 3, "class": "weed"}
