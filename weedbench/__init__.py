"""Benchmark crop/weed recognition on motion-blurred field images.

Names that need NumPy, torch or pandas are imported on first use, so declaring a plugin stays cheap.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from weedbench.errors import InvalidFileError, Problem, RowsFailed, WeedbenchError
from weedbench.plugins.component import Component, hookimpl

if TYPE_CHECKING:
    from weedbench.api.benchmark import benchmark
    from weedbench.api.components import accelerate, check_data, check_plugin, create
    from weedbench.api.deployment import export, load, predict
    from weedbench.api.experiments import run, score
    from weedbench.api.profiling import doctor, profile
    from weedbench.api.reproduction import reproduce
    from weedbench.api.results import compare, format_leaderboard, leaderboard, merge, report
    from weedbench.backends.torch.allocator import retain_freed_memory
    from weedbench.data.annotations import (
        YoloObject,
        extract_stem,
        normalize_name,
        normalize_stem,
        parse_yolo_file,
    )
    from weedbench.data.band_files import group_band_files, read_bands
    from weedbench.data.bit_depth import detect_bit_depth
    from weedbench.data.dataset import Dataset
    from weedbench.data.duplicates import parse_source_name
    from weedbench.data.file_discovery import files_in, is_image
    from weedbench.data.images import apply_exif_orientation, read_header, read_image
    from weedbench.data.loading import get_download_directory
    from weedbench.data.masks import read_mask, read_mask_values
    from weedbench.data.sample import IGNORE, Deferred, Sample
    from weedbench.data.scheme import Scheme
    from weedbench.data.splits import match_stored_splits
    from weedbench.metrics.quality import compute_ssim_map
    from weedbench.metrics.spray_grid import SprayGrid
    from weedbench.models.box_ops import MIN_SCORE, NMS_IOU, detections_from, suppress_detections
    from weedbench.models.pretrained import load_timm_weights
    from weedbench.models.state_dict import load_state_dict, read_state_dict
    from weedbench.plugins.protocols import (
        Blur,
        BlurAttributes,
        Classifier,
        Deblurrer,
        Detector,
        DetectorAttributes,
        Metric,
        MetricAttributes,
        NetworkAttributes,
        Preprocessor,
        PreprocessorAttributes,
        Segmenter,
        SubmoduleAttributes,
    )
    from weedbench.training.losses import cross_entropy_dice_loss, dice_loss, psnr_loss
    from weedbench.training.recipe import Recipe, Schedule, cosine
    from weedbench.training.step import TrainingStep
    from weedbench.utils.band_names import RGB_BANDS, parse_band_names
    from weedbench.utils.text_files import read_text_file
    from weedbench.utils.toml_files import read_toml_file
    from weedbench.utils.validation import validate_model

_LAZY_EXPORTS = {
    "api.benchmark": ("benchmark",),
    "api.components": ("accelerate", "check_data", "check_plugin", "create"),
    "api.deployment": ("export", "load", "predict"),
    "api.experiments": ("run", "score"),
    "api.profiling": ("doctor", "profile"),
    "api.reproduction": ("reproduce",),
    "api.results": ("compare", "format_leaderboard", "leaderboard", "merge", "report"),
    "backends.torch.allocator": ("retain_freed_memory",),
    "data.annotations": ("YoloObject", "extract_stem", "normalize_name", "normalize_stem", "parse_yolo_file"),
    "data.band_files": ("group_band_files", "read_bands"),
    "data.bit_depth": ("detect_bit_depth",),
    "data.dataset": ("Dataset",),
    "data.duplicates": ("parse_source_name",),
    "data.file_discovery": ("files_in", "is_image"),
    "data.images": ("apply_exif_orientation", "read_header", "read_image"),
    "data.masks": ("read_mask", "read_mask_values"),
    "data.loading": ("get_download_directory",),
    "data.sample": ("IGNORE", "Deferred", "Sample"),
    "data.scheme": ("Scheme",),
    "data.splits": ("match_stored_splits",),
    "metrics.quality": ("compute_ssim_map",),
    "metrics.spray_grid": ("SprayGrid",),
    "models.box_ops": ("MIN_SCORE", "NMS_IOU", "detections_from", "suppress_detections"),
    "models.pretrained": ("load_timm_weights",),
    "models.state_dict": ("load_state_dict", "read_state_dict"),
    "plugins.protocols": (
        "Blur",
        "BlurAttributes",
        "Classifier",
        "Deblurrer",
        "Detector",
        "DetectorAttributes",
        "Metric",
        "MetricAttributes",
        "NetworkAttributes",
        "Preprocessor",
        "PreprocessorAttributes",
        "Segmenter",
        "SubmoduleAttributes",
    ),
    "training.losses": ("cross_entropy_dice_loss", "dice_loss", "psnr_loss"),
    "training.recipe": ("Recipe", "Schedule", "cosine"),
    "training.step": ("TrainingStep",),
    "utils.band_names": ("RGB_BANDS", "parse_band_names"),
    "utils.text_files": ("read_text_file",),
    "utils.toml_files": ("read_toml_file",),
    "utils.validation": ("validate_model",),
}
__all__ = [
    "IGNORE",
    "MIN_SCORE",
    "NMS_IOU",
    "RGB_BANDS",
    "Blur",
    "BlurAttributes",
    "Classifier",
    "Component",
    "Dataset",
    "Deblurrer",
    "Deferred",
    "Detector",
    "DetectorAttributes",
    "InvalidFileError",
    "Metric",
    "MetricAttributes",
    "NetworkAttributes",
    "Preprocessor",
    "PreprocessorAttributes",
    "Problem",
    "Recipe",
    "RowsFailed",
    "Sample",
    "Schedule",
    "Scheme",
    "Segmenter",
    "SprayGrid",
    "SubmoduleAttributes",
    "TrainingStep",
    "WeedbenchError",
    "YoloObject",
    "accelerate",
    "apply_exif_orientation",
    "benchmark",
    "check_data",
    "check_plugin",
    "compare",
    "compute_ssim_map",
    "cosine",
    "create",
    "cross_entropy_dice_loss",
    "detect_bit_depth",
    "detections_from",
    "dice_loss",
    "doctor",
    "export",
    "extract_stem",
    "files_in",
    "format_leaderboard",
    "get_download_directory",
    "group_band_files",
    "hookimpl",
    "is_image",
    "leaderboard",
    "load",
    "load_state_dict",
    "load_timm_weights",
    "match_stored_splits",
    "merge",
    "normalize_name",
    "normalize_stem",
    "parse_band_names",
    "parse_source_name",
    "parse_yolo_file",
    "predict",
    "profile",
    "psnr_loss",
    "read_bands",
    "read_header",
    "read_image",
    "read_mask",
    "read_mask_values",
    "read_state_dict",
    "read_text_file",
    "read_toml_file",
    "report",
    "reproduce",
    "retain_freed_memory",
    "run",
    "score",
    "suppress_detections",
    "validate_model",
]


def __getattr__(name: str) -> Any:
    for module, names in _LAZY_EXPORTS.items():
        if name in names:
            return getattr(import_module(f"weedbench.{module}"), name)
    raise AttributeError(f"module 'weedbench' has no attribute {name!r}")
