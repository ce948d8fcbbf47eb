"""Built-in classifiers."""

from functools import partial

from weedbench import Component

_declare_classifier = partial(Component, "classifier", license="MIT")
_TIMM_BUILDER = f"{__name__}.timm_models:TimmClassifier"


def _declare_timm_classifier(name: str, title: str, model_name: str) -> Component:
    return _declare_classifier(name, _TIMM_BUILDER, f"{title}, from timm", fixed={"model": model_name})


COMPONENTS = [
    _declare_classifier("darknet19", f"{__name__}.darknet19:Darknet19", "Darknet19"),
    _declare_timm_classifier("mobilenetv2", "MobileNetV2", "mobilenetv2_100"),
    _declare_timm_classifier("vgg19", "VGG-19", "vgg19"),
    _declare_timm_classifier("resnet18", "ResNet-18", "resnet18"),
    _declare_timm_classifier("inceptionv3", "InceptionV3", "inception_v3"),
    _declare_timm_classifier("densenet201", "DenseNet-201", "densenet201"),
    _declare_classifier("timm", _TIMM_BUILDER, "Any timm model"),
]
