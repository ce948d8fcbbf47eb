import pytest
from msgspec.structs import replace

from tests.support.records import create_component, create_record, supply_weights
from weedbench.results.command import build_run_command


def test_command_lists_pipeline_and_conditions():
    record = create_record(dataset="my field", deblurrer="wranet", budget="quick:steps=5", seed=2)
    assert build_run_command(record) == (
        "weedbench run --data 'PATH_OF_my field' --blur trajectory --deblur wranet --seg unet --scheme sharp-restored"
        " --budget quick --steps 5 --seed 2"
    )


def test_command_prefers_the_toml_file_to_its_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "field").mkdir()
    (tmp_path / "field.toml").touch()
    assert " --data field.toml " in build_run_command(create_record(dataset="field"))


def test_command_of_model_selection_lists_every_candidate():
    command = build_run_command(create_record(model="unet", candidates=["steadynet", "unet"]))
    assert command.endswith("--seg steadynet --seg unet --scheme sharp-blurred --budget quick --select")


@pytest.mark.parametrize(
    ("label", "paths", "expected"),
    [
        ("my_net", None, "my_net.py"),
        ("my_net.small:width=8", None, "my_net.py:small:width=8"),
        ("my_net.small", {"my_net.small": "nets/my_net.py"}, "nets/my_net.py:small"),
        ("unet:weights=best.pt@0123abcd", None, "unet:weights=best.pt"),
    ],
)
def test_command_names_files(label, paths, expected):
    assert f" --seg {expected} " in build_run_command(create_record(model=label), paths)


def test_command_names_file_that_shadows_built_in_component():
    record = create_record(preprocess=replace(create_component("clahe"), source="f" * 64))
    assert " --preprocess clahe.py " in build_run_command(record)


def test_command_uses_budget_of_trained_network():
    record = supply_weights(create_record(deblurrer="wranet"), "deblurrer", "unknown+standard:steps=5")
    assert build_run_command(record).endswith("--budget standard --steps 5")


def test_command_omits_budget_of_supplied_weights():
    assert "--budget" not in build_run_command(supply_weights(create_record(), "model", "unknown"))


def test_command_of_supplied_weights_names_existing_scheme():
    record = create_record(deblurrer="unsharp", scheme="given-restored:train_blur=wind")
    assert " --scheme sharp-restored:train_blur=wind " in build_run_command(record)
