"""The builder of every built-in scheme: one image variant for training and one for testing."""

import weedbench


def build_scheme(train: str, test: str, train_blur: str | None = None) -> weedbench.Scheme:
    return weedbench.Scheme(train, test, train_blur)
