import tomllib

import pytest

from weedbench import WeedbenchError
from weedbench.plugins.component import list_kinds
from weedbench.plugins.scaffold import write_package


@pytest.mark.slow
@pytest.mark.parametrize("kind", list_kinds())
def test_generated_plugin_passes_checks(kind, tmp_path, monkeypatch, install_plugin, cli):
    name = f"my-{kind}"
    cli("plugin", "new", kind, name, "--out", tmp_path)
    project_directory = tmp_path / f"weedbench-{name}"
    project = tomllib.loads((project_directory / "pyproject.toml").read_text())["project"]
    monkeypatch.syspath_prepend(project_directory)
    install_plugin("generated", project["entry-points"]["weedbench"][name])
    assert {row["passed"] for row in cli("plugin", "check", name, "--json")} == {True}


def test_write_package_rejects_existing_directory(tmp_path):
    (tmp_path / "weedbench-my-blur").mkdir()
    with pytest.raises(WeedbenchError, match="already exists"):
        write_package("blur", "my-blur", tmp_path)


@pytest.mark.parametrize(("name", "message"), [("linear", "already exists"), ("My Blur", "invalid plugin name")])
def test_write_package_rejects_unusable_name(name, message, tmp_path):
    with pytest.raises(WeedbenchError, match=message):
        write_package("blur", name, tmp_path)
    assert not list(tmp_path.iterdir())
