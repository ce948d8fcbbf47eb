import pytest

from weedbench.checks import operators


@pytest.mark.slow
def test_doctor_reports_missing_operator(monkeypatch, cli):
    def raise_not_implemented(*arguments, **options):
        raise NotImplementedError("torchvision::deform_conv2d is not built for this device")

    monkeypatch.setattr(operators.ops, "deform_conv2d", raise_not_implemented)
    (row,) = [row for row in cli("doctor", "--hardware", "cpu", "--json", status=1) if not row["passed"]]
    assert row["operator"] == "deformable convolution"
    assert "deblurrers" in row["needed_by"]
    assert "not built for this device" in row["problem"]
