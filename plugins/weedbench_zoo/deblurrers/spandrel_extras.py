"""The import of spandrel_extra_arches, which calls the deprecated `torch.jit.script`."""

import warnings

with warnings.catch_warnings(action="ignore", category=FutureWarning):
    from spandrel_extra_arches import EXTRA_REGISTRY
    from spandrel_extra_arches.architectures.Restormer import Restormer as RestormerModel

__all__ = ["EXTRA_REGISTRY", "RestormerModel"]
