import pytest
from msgspec.structs import replace

import weedbench
from tests.support.records import create_images, create_record, write_store
from weedbench.results.leaderboard import find_inconsistencies


def create_format_1_record(deblurrer, mse_values):
    """Return a restoration record as release 0.2.0 stored it: with no PSNR if an image is exact."""
    view = "blurred" if deblurrer == "identity" else "restored"
    images = create_images({"mse": mse, "view": view} for mse in mse_values)
    record = replace(create_record(task="restoration", deblurrer=deblurrer, model=None, images=images), format=1)
    return record if all(mse_values) else replace(record, scores=record.scores | {"psnr": None}, interval=None)


def read_psnr(directory):
    table = weedbench.leaderboard(directory)
    return dict(zip(table.deblurrer, table.psnr, strict=True))


@pytest.mark.parametrize("baseline", ["identity", "unsharp"])
def test_blank_image_changes_no_psnr(tmp_path, baseline):
    records = [
        create_format_1_record(baseline, [1e-2] * 5 + [0.0]),
        create_format_1_record("good", [1e-3] * 5 + [1e-1]),
        create_format_1_record("bad", [1e-1] * 5 + [1e-9]),
    ]
    store = write_store(tmp_path, *records)
    assert read_psnr(tmp_path) == pytest.approx({"good": 30, baseline: 20, "bad": 10})
    comparison = weedbench.compare(records[1].run, records[0].run, records=tmp_path)
    assert (comparison.difference[0], comparison.low[0], comparison.high[0]) == pytest.approx((10, 10, 10))
    assert list(find_inconsistencies(store)) == []


def test_exact_restoration_scores_maximum_psnr(tmp_path):
    write_store(
        tmp_path,
        create_format_1_record("identity", [1e-2, 1e-2]),
        create_format_1_record("partial", [1e-2, 0.0]),
        create_format_1_record("exact", [0.0, 0.0]),
    )
    assert read_psnr(tmp_path) == pytest.approx({"exact": 100, "partial": 60, "identity": 20})
