import json
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pytest

import weedbench_zoo
from tests.support import REPOSITORY_ROOT
from weedbench.plugins.config import ComponentConfig, resolve_component
from weedbench.plugins.registry import get_registry
from weedbench.task_specs import get_task_spec
from weedbench_zoo import blurs

PRINT_FINGERPRINTS = """
import json, weedbench_zoo
from weedbench.plugins.config import ComponentConfig
from weedbench.plugins.registry import get_registry
fingerprints = [ComponentConfig(component, {}, {}).fingerprint for component, _ in get_registry().entries]
print(json.dumps([weedbench_zoo.__file__, get_registry().get_component("blur", "linear").builder, fingerprints]))
"""


@pytest.fixture
def add_built_in_blur(monkeypatch):
    """Return a function that replaces the zoo's blurs by a modified `linear`, and returns its fingerprint."""
    (linear,) = [component for component in blurs.COMPONENTS if component.name == "linear"]

    def add(**changes):
        component = replace(linear, **changes)
        monkeypatch.setattr(blurs, "COMPONENTS", [component])
        get_registry.cache_clear()
        return resolve_component("blur", component.name).fingerprint

    yield add
    get_registry.cache_clear()


def test_built_in_fingerprints_match_committed_records():
    recorded = defaultdict(list)
    for path in (REPOSITORY_ROOT / "leaderboards/records").glob("*/*.json"):
        spec = json.loads(path.read_bytes())["spec"]
        for field in ("blur", "deblurrer", "preprocess", "model"):
            if entry := spec[field]:
                if entry["settings"].pop("weights", None):  # a record omits the file's path
                    entry["label"] = entry["label"].partition(":weights=")[0]
                kind = get_task_spec(spec["task"]).kind if field == "model" else field
                recorded[kind, entry["name"]].append(entry)
    assert len(recorded) > 20
    components = {(component.kind, component.name): component for component, _ in get_registry().entries}
    for (kind, name), entries in recorded.items():
        component = components[kind, name]
        assert all(component.supports_revision(entry["revision"]) for entry in entries), name
        configs = [ComponentConfig(component, entry["options"], entry["settings"]) for entry in entries]
        matches = [
            {"label": config.label, **config.fingerprint} == entry | {"revision": component.revision}
            for config, entry in zip(configs, entries, strict=True)
        ]
        # Some models also have records from before the last edit that preceded release 0.2.0.
        assert any(matches) if name in ("unet", "ssd", "faster-rcnn", "yolov4-tiny") else all(matches), name


@pytest.mark.slow
def test_editing_and_renaming_zoo_modules_changes_no_fingerprint(tmp_path):
    zoo_copy = shutil.copytree(
        Path(weedbench_zoo.__file__).parent, tmp_path / "weedbench_zoo", ignore=shutil.ignore_patterns("__pycache__")
    )
    for path in zoo_copy.rglob("*.py"):
        path.write_text(path.read_text("utf-8") + "\nADDED_CONSTANT = 1\n", "utf-8")
    module_name = get_registry().get_component("blur", "linear").builder.partition(":")[0].rpartition(".")[2]
    (zoo_copy / f"blurs/{module_name}.py").rename(zoo_copy / "blurs/renamed.py")
    declarations = zoo_copy / "blurs/__init__.py"
    declarations.write_text(declarations.read_text("utf-8").replace(f"{module_name}:", "renamed:"), "utf-8")

    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), str(REPOSITORY_ROOT)])}
    output = subprocess.check_output([sys.executable, "-c", PRINT_FINGERPRINTS], env=environment)
    zoo_file, builder, fingerprints = json.loads(output)
    assert Path(zoo_file).parent == zoo_copy
    assert ".renamed:" in builder
    assert fingerprints == [ComponentConfig(component, {}, {}).fingerprint for component, _ in get_registry().entries]


def test_raising_revision_changes_fingerprint(add_built_in_blur):
    assert add_built_in_blur(revision=2) != add_built_in_blur(revision=1)


def test_new_built_in_has_empty_source_digest(add_built_in_blur):
    assert add_built_in_blur(name="added")["source"] == ""


@pytest.mark.parametrize("source_digest", [None, "constant"])
def test_editing_third_party_package_changes_fingerprint(source_digest, install_plugin):
    code = f"""
@weedbench.hookimpl
def weedbench_components():
    return [weedbench.Component("blur", "custom", "custom_blur:build", source_digest={source_digest!r})]
def build():
    return 1
"""
    path = install_plugin("custom", "custom_blur", code)
    original = resolve_component("blur", "custom").fingerprint
    path.write_text(path.read_text().replace("return 1", "return 2"))
    assert resolve_component("blur", "custom").fingerprint != original
