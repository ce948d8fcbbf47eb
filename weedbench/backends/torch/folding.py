"""Inference-time folding of batch norms into the convolutions before them."""

from itertools import pairwise
from typing import Any

from timm.layers import BatchNormAct2d
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval


def fold_batch_norms(block: nn.Module) -> None:
    """Fold the children of a sequence, or of one of timm's blocks, which call them in order. Names are preserved."""
    children: list[tuple[str, Any]] = list(block._modules.items())  # `named_children` skips a repeated layer
    for (conv_name, conv), (norm_name, norm) in pairwise(children):
        is_timm_norm = type(norm) is BatchNormAct2d
        is_next_norm = is_timm_norm or (type(norm) is nn.BatchNorm2d and type(block) is nn.Sequential)
        if (
            type(conv) is nn.Conv2d
            and is_next_norm
            and norm.track_running_stats
            and norm.num_features == conv.out_channels
        ):
            block.add_module(conv_name, fuse_conv_bn_eval(conv, norm))
            block.add_module(norm_name, norm.act if is_timm_norm else nn.Identity())
