import pytest

from tests.deployment.helpers import train_run, write_field_image
from tests.support import files, get_tiny_plugin

pytestmark = pytest.mark.slow


def test_predict_prints_totals_of_task(exact_run, cli, image_directory, output_directory):
    write_field_image(image_directory / "a.png")
    output = cli("predict", exact_run.id, image_directory, "--out", output_directory, *exact_run.cli_options)
    assert f"crop: mean cover {50 / 1200:.1%}" in output


def test_predict_prints_rows_and_exits_with_1_if_image_fails(exact_run, cli, image_directory, output_directory):
    write_field_image(image_directory / "a.png")
    files.write_text(image_directory / "b.png", "not an image")
    arguments = exact_run.id, image_directory, "--out", output_directory, *exact_run.cli_options
    rows = cli("predict", *arguments, "--json", status=1)
    assert {row["photo"]: row["error"] is None for row in rows} == {"a.png": True, "b.png": False}


def test_export_lists_every_file(learned_run, cli, output_directory):
    rows = cli("export", learned_run.id, "--out", output_directory, "--no-onnx", *learned_run.cli_options, "--json")
    assert {row["file"] for row in rows} == {str(path) for path in output_directory.iterdir()}


def test_predict_warns_once_about_cross_validation(cli, image_directory, tmp_path, caplog):
    trained_run = train_run(tmp_path, seg=get_tiny_plugin("ChannelSegmenter"), scheme="sharp-sharp", folds=2)
    write_field_image(image_directory / "a.png")
    cli("predict", trained_run.id, image_directory, "--out", tmp_path / "predicted", *trained_run.cli_options)
    assert caplog.text.count("fold 1 of 2") == 1
