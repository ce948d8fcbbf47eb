"""A component's options: its builder's keyword arguments, plus those that the harness adds."""

import ast
import inspect
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from weedbench.errors import WeedbenchError
from weedbench.plugins.component import METRIC_ARGUMENTS, METRIC_KIND, Component
from weedbench.plugins.source import BuilderSource
from weedbench.task_specs import RESTORATION, SEGMENTATION, find_task_spec

_KEYWORD_VALUES = {"true": True, "false": False, "none": None}
BAND_PARAMETERS = ("in_channels", "band_names")  # of a network's builder; the harness supplies them
_SCALAR_TYPES = {"bool": bool, "int": int, "float": float, "str": str, "Path": Path, "None": type(None)}


@dataclass(frozen=True)
class Option:
    name: str
    annotation: str = ""  # as source text, so that the builder need not be imported
    default: Any = None
    required: bool = False
    help: str = ""

    def __str__(self) -> str:
        return self.name if self.required else f"{self.name}={format_option_value(self.default)}"

    def convert(self, value: Any) -> Any:
        """Convert `value`, which may be command-line text, to the annotated type, or else to the default's type."""
        parsed = _parse_literal(value) if isinstance(value, str) else value
        annotation = self.annotation or ("" if self.default is None else type(self.default).__name__)
        if match := re.fullmatch(r"(?:typing\.)?Literal(\[.*\])", annotation):
            allowed_values = ast.literal_eval(match[1])
            if value not in allowed_values and parsed not in allowed_values:
                raise self._create_value_error(value, "one of " + ", ".join(map(str, allowed_values)))
            return value if value in allowed_values else parsed
        type_names = [name.strip().rpartition(".")[2] for name in annotation.split("|")]
        if not all(name in _SCALAR_TYPES for name in type_names):
            return parsed
        types = {_SCALAR_TYPES[name] for name in type_names}
        if float in types and type(parsed) in (int, float) and math.isfinite(parsed):
            return float(parsed)
        if type(parsed) in types - {str, float}:
            return parsed
        if annotation == "int" and not self.annotation and type(parsed) is float:
            return parsed  # an unannotated `size=2` may stand for any number
        if isinstance(value, str | Path):
            if Path in types:
                return Path(value).expanduser().absolute()
            if str in types:
                return str(value)
        raise self._create_value_error(value, " or ".join(type_names).replace("bool", "true/false"))

    def _create_value_error(self, value: Any, expected: str) -> WeedbenchError:
        return WeedbenchError(f"option {self.name}={format_option_value(value)}: expected {expected}")


_BLUR_OPTIONS = (Option("seed", "int", 0, help="seeds each image's blur, together with the image id"),)
_DATASET_OPTIONS = (Option("bands", "str | None", help="the bands to use, separated by commas"),)
_NETWORK_OPTIONS = (
    Option("weights", "Path | None", help="a checkpoint to use without training"),
    Option("weight_classes", "str | None", help="the classes of `weights` in output order, separated by commas"),
    Option("finetune", "bool", False, help="continue training from `weights`"),
    Option("pretrained", "bool | Path", True, help="load the published backbone weights, none, or those in a file"),
    Option("tile", "int | None", help="the maximum height and width of the network's input"),
    Option("lr", "float | None", help="overrides the recipe's learning rate"),
    Option("batch", "int | None", help="overrides the recipe's batch size"),
    Option("crop", "int | None", help="overrides the recipe's training patch size"),
    Option("augment", "bool | None", help="overrides whether the recipe flips and rotates training patches"),
    Option("scale", "float | None", help="downscales the network's input; scores are computed at full size"),
)
_DISTILLATION_OPTIONS = (
    Option("teacher", "Component", help="a network to distil from, as NAME or NAME:key=value:key=value"),
    Option("distillation_weight", "float | None", help="overrides the recipe's weight of the teacher's loss term"),
    Option("distillation_temperature", "float | None", help="overrides the recipe's temperature of that term"),
)
DISTILLATION_OPTION_NAMES = tuple(option.name for option in _DISTILLATION_OPTIONS)
_JOINT_OPTIONS = (
    Option("restoration_weight", "float", 1.0, help="with --joint, the weight of the deblurrer's loss"),
    Option("task_weight", "float", 1.0, help="with --joint, the weight of the model's loss"),
)
JOINT_OPTION_NAMES = tuple(option.name for option in _JOINT_OPTIONS)
RECIPE_OPTION_NAMES = ("lr", "batch", "crop", "augment", "distillation_weight", "distillation_temperature")
_TASK_OPTIONS = {SEGMENTATION: _DISTILLATION_OPTIONS, RESTORATION: _JOINT_OPTIONS}
_SIZE_OPTION_NAMES = {"tile", "scale"}


def list_harness_options(kind: str) -> list[Option]:
    """List the options that the harness adds to every component of `kind`."""
    if spec := find_task_spec(kind):
        unsupported_names = _SIZE_OPTION_NAMES.difference(spec.size_options)
        if not spec.predicts_classes:
            unsupported_names.add("weight_classes")
        options = [option for option in _NETWORK_OPTIONS if option.name not in unsupported_names]
        return [*options, *_TASK_OPTIONS.get(spec, ())]
    return list({"blur": _BLUR_OPTIONS, "dataset": _DATASET_OPTIONS}.get(kind, ()))


def get_builder_signature(component: Component, source: BuilderSource | None = None) -> inspect.Signature:
    """Return the builder's signature, without importing it where possible. `source` defaults to its files."""
    source = source or BuilderSource(component.builder)
    if (signature := _parse_signature(source)) is not None:
        return signature
    with source.open_builder() as builder:
        return inspect.signature(builder)


def get_builder_options(component: Component, source: BuilderSource | None = None) -> tuple[dict[str, Option], bool]:
    """Return the builder's options by name, and whether it accepts `**kwargs`. `source` defaults to its files."""
    signature = get_builder_signature(component, source)
    supplied_names = set(component.fixed)
    if component.kind == METRIC_KIND:
        supplied_names.update(METRIC_ARGUMENTS)
    spec = find_task_spec(component.kind)
    if spec:
        supplied_names.update(BAND_PARAMETERS)
    if spec and spec.predicts_classes:
        supplied_names.add("classes")
    options = {}
    for name, parameter in signature.parameters.items():
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY) and name not in supplied_names:
            required = parameter.default is parameter.empty
            annotation = parameter.annotation if parameter.annotation is not parameter.empty else ""
            annotation_text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
            options[name] = Option(name, annotation_text, None if required else parameter.default, required)
    return options, any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())


def _parse_signature(source: BuilderSource) -> inspect.Signature | None:
    """Read the builder's signature from its source; return None if it is defined elsewhere or has computed defaults."""
    definition = _find_definition(source.attribute, source.tree.body)
    function = _find_definition("__init__", definition.body) if isinstance(definition, ast.ClassDef) else definition
    if not isinstance(function, ast.FunctionDef):
        return None
    arguments = function.args
    required_count = len(arguments.args) - len(arguments.defaults)
    defaults = [*[None] * required_count, *arguments.defaults, *arguments.kw_defaults]
    pairs = list(zip([*arguments.args, *arguments.kwonlyargs], defaults, strict=True))
    if isinstance(definition, ast.ClassDef):
        pairs = pairs[1:]  # without `self`
    try:
        parameters = [
            inspect.Parameter(
                argument.arg,
                inspect.Parameter.KEYWORD_ONLY,
                default=inspect.Parameter.empty if default is None else ast.literal_eval(default),
                annotation=ast.unparse(argument.annotation) if argument.annotation else "",
            )
            for argument, default in pairs
        ]
    except ValueError:
        return None
    if arguments.kwarg:
        parameters.append(inspect.Parameter(arguments.kwarg.arg, inspect.Parameter.VAR_KEYWORD))
    return inspect.Signature(parameters)


def _find_definition(name: str, body: list[ast.stmt]) -> ast.stmt | None:
    return next((node for node in reversed(body) if getattr(node, "name", None) == name), None)


def _parse_literal(text: str) -> Any:
    """Parse true, false, none or a Python literal; return any other text unchanged."""
    if text.lower() in _KEYWORD_VALUES:
        return _KEYWORD_VALUES[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def format_option_value(value: Any) -> str:
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
