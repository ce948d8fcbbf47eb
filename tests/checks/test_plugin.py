import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import weedbench
from tests.support import files, get_tiny_plugin
from tests.support.spandrel_files import write_spandrel_checkpoint
from weedbench.plugins.registry import get_registry
from weedbench.task_specs import find_task_spec

# Narrow networks run the same code in a fraction of the time.
SMALL_OPTIONS = {
    "wranet": "width=16",
    "nafnet": "width=8",
    "hinet": "width=4",
    "mimo-unet": "width=8",
    "mimo-unet-plus": "width=4",
    "mprnet": "width=8",
    "unet": "width=4",
    "unet-wranet": "width=4",
    "deblurganv2": "backbone=mobilenet,perceptual=vgg16",
    "demo": "images=4,width=40,height=40",
    "timm": "model=test_vit",
    "restormer": "width=4,blocks=1",
    "fftformer": "width=4,blocks=1",
    "uformer": "width=2,blocks=1",
    "dinov2": "encoder=test_vit",
    "steadynet": "encoder=convnext_atto",
    "steadynet-directed": "encoder=convnext_atto",
    "ssd": "backbone=test_resnet",
    "faster-rcnn": "backbone=test_resnet,width=16,proposals=10",
}
DOWNLOADS_VGG16 = ("deblurganv2", "lpips")
SMP_OPTIONS = "encoder=test_resnet"  # weedseg covers a full-size encoder
# The same for the timm models whose size no option changes.
SMALL_TIMM_ARGUMENTS = {"vgg19": {"mlp_ratio": 1 / 128}, "densenet201": {"block_config": (2, 2, 2, 2)}}


def list_built_in_parameters():
    for component, origin in get_registry().entries:
        if origin == "weedbench" and (component.kind != "dataset" or component.name == "demo"):
            marks = [pytest.mark.slow] if find_task_spec(component.kind) or component.name == "lpips" else []
            if component.name in DOWNLOADS_VGG16:
                marks.append(pytest.mark.network)
            yield pytest.param(component, id=f"{component.kind}-{component.name}", marks=marks)


def get_failures(name, kind=None):
    return {row.check: row.found for row in weedbench.check_plugin(name, kind).itertuples() if not row.passed}


@pytest.mark.parametrize("component", list(list_built_in_parameters()))
def test_built_in_component_passes_checks(component, tmp_path, download_weights, monkeypatch):
    if problem := get_registry().find_problem(component):
        pytest.skip(problem)
    if component.name in DOWNLOADS_VGG16:
        download_weights("vgg16.tv_in1k")
    if arguments := SMALL_TIMM_ARGUMENTS.get(component.name):
        import timm

        monkeypatch.setattr(timm, "create_model", partial(timm.create_model, **arguments))
    options = SMALL_OPTIONS.get(component.name, SMP_OPTIONS if component.builder.endswith(":SmpSegmenter") else "")
    if component.name == "spandrel":
        options = f"weights={write_spandrel_checkpoint(tmp_path / 'compact.pth')}"
    if component.name == "kernels":
        options = f"path={files.write_text(tmp_path / 'kernel.txt', '1 2 3')}"
    # torch's tracer stores the Python stack of every operator, and a new thread has a far shorter one than a test.
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(get_failures, f"{component.name}:{options}", component.kind).result() == {}


def test_blur_with_jpeg_compression_passes_checks():
    assert get_failures("linear:jpeg=20", "blur") == {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ("size", "odd and tiny sizes"),
        ("range", "range"),
        ("batch", "batch independence"),
        ("detached", "a training step"),
        ("unsaved", "save and load"),
        ("numpy", "countable cost"),
    ],
)
def test_network_check_detects_fault(fault, check):
    assert check in get_failures(get_tiny_plugin("Deblurrer", f"fault={fault}"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "failed_checks"),
    [
        ("return nn.Conv2d(in_channels, in_channels, 1)", []),
        ("return nn.Conv2d(3, 3, 1)", ["other bands"]),
        ("return nn.Conv2d(in_channels, 3, 1)", ["other bands"]),
        ("if in_channels != 3: raise WeedbenchError('needs 3 bands')\n    return nn.Conv2d(3, 3, 1)", []),
    ],
)
def test_band_check_covers_builder_with_in_channels(body, failed_checks, tmp_path):
    code = f"from torch import nn\nfrom weedbench import WeedbenchError\ndef build(in_channels=3):\n    {body}"
    failures = get_failures(str(files.write_text(tmp_path / "net.py", code)))
    assert [check for check in failures if check != "range"] == failed_checks


@pytest.mark.parametrize(
    ("statement", "check"),
    [
        ("return image[1:]", "odd and tiny sizes"),
        ("image //= 2; return image", "input unchanged"),
        ("return np.random.default_rng().permutation(image)", "repeatable"),
        ("return np.roll(image, 5, 0)", "reach"),
    ],
)
def test_blur_check_detects_fault(statement, check, tmp_path):
    code = f"import numpy as np\ndef blur(image, rng): {statement}\nblur.reach = 1\ndef build(): return blur"
    assert check in get_failures(str(files.write_text(tmp_path / "blur.py", code)), "blur")


def test_approximate_reach_skips_reach_check(tmp_path):
    code = """
import numpy as np
def blur(image, rng): return np.roll(image, 5, 0)
blur.reach = 1
blur.approximate_reach = True
def build(): return blur
"""
    assert get_failures(str(files.write_text(tmp_path / "blur.py", code)), "blur") == {}


def test_failed_build_skips_other_checks(tmp_path):
    path = files.write_text(tmp_path / "blur.py", "def build(): raise ValueError('invalid')")
    table = weedbench.check_plugin(str(path), "blur")
    assert list(table.columns) == ["check", "passed", "found", "mend"]
    assert list(table.check) == ["builds"]


def test_cli_prints_failure_and_hint(tmp_path, cli):
    path = files.write_text(tmp_path / "blur.py", "def build(): return lambda image, rng: image[1:]")
    output = cli("plugin", "check", path, "--kind", "blur", status=1)
    assert re.search(r"FAILED  odd and tiny sizes\n.*uint8.*\n +Hint: ", output)
