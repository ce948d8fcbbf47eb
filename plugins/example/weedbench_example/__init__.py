"""A third-party plugin: this module and the entry point in pyproject.toml register the network."""

import weedbench


@weedbench.hookimpl
def weedbench_components() -> list[weedbench.Component]:
    return [weedbench.Component("deblurrer", "dilated", "weedbench_example.net:Dilated", "A small dilated network")]
