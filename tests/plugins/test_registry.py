import subprocess
import sys
from dataclasses import replace

import pytest

from weedbench import WeedbenchError
from weedbench.plugins.component import list_kinds
from weedbench.plugins.config import resolve_component
from weedbench.task_specs import CLASSIFICATION, TASK_SPECS


def format_hook(name, builder, hook="weedbench_components", kind="deblurrer"):
    return f"@weedbench.hookimpl\ndef {hook}():\n    return [weedbench.Component({kind!r}, {name!r}, {builder!r})]\n"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import absent_library", "broken did not load: ModuleNotFoundError"),
        (format_hook("net", "x:y", hook="weedbench_component"), "did you mean 'weedbench_components'"),
        (format_hook("net", "x:y", kind="deblurer"), "did you mean 'deblurrer'"),
        (format_hook("net", "nowhere.net:build"), "'nowhere.net:build' is not"),
    ],
    ids=["import", "hook", "kind", "builder"],
)
def test_broken_plugin_is_listed_and_does_not_affect_others(code, message, install_plugin, cli):
    install_plugin("broken", "broken_plugin", code)
    assert message in " ".join(cli("list", "deblurrer").split())
    assert resolve_component("deblurrer", "nafnet:width=64").label == "nafnet:width=64"


def test_duplicate_component_name_is_rejected(install_plugin):
    install_plugin("other", "other_plugin", format_hook("hinet", "other_plugin:build"))
    with pytest.raises(WeedbenchError, match="both other and weedbench"):
        resolve_component("deblurrer", "hinet")


def test_registered_task_adds_kind_and_harness_options(install_plugin, monkeypatch):
    spec = replace(CLASSIFICATION, name="counting", kind="counter", flag="count", size_options=("scale",))
    monkeypatch.setitem(TASK_SPECS, spec.name, spec)
    code = format_hook("net", "counter_plugin:build", kind="counter") + "def build(classes): ..."
    install_plugin("counter", "counter_plugin", code)
    assert "counter" in list_kinds()
    assert resolve_component("counter", "net:scale=0.5").settings == {"scale": 0.5}
    with pytest.raises(WeedbenchError, match="unknown option 'tile'"):
        resolve_component("counter", "net:tile=64")


@pytest.mark.slow
def test_help_and_list_do_not_import_numerical_libraries():
    script = """
import sys
from weedbench.cli import main
import weedbench.plugins.protocols
for arguments in (["--help"], ["run", "--help"], ["list"], ["list", "suite"]):
    main(arguments, standalone_mode=False)
print(sorted({"torch", "pandas", "numpy"} & set(sys.modules)))
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.endswith("[]\n")
    assert "width=128, case=8" in output
