import pytest
import torch
from torch import nn
from torch.nn import functional as F

from weedbench.profiling.operations import count_operations

TOKEN_COUNT = 12
WIDTH = 16
ATTENTION_MACS = 4 * TOKEN_COUNT * WIDTH**2 + 2 * TOKEN_COUNT**2 * WIDTH  # four projections and two products


class MixedNetwork(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 8, 3, padding="same")
        self.norm = nn.BatchNorm2d(8)

    def forward(self, x):
        tokens = self.norm(self.conv(x)).flatten(2)[None]
        return torch.fft.fft(F.scaled_dot_product_attention(tokens, tokens, tokens) @ tokens.mT).real


class SelfAttention(nn.Module):
    def __init__(self, need_weights):
        super().__init__()
        self.need_weights = need_weights
        self.attention = nn.MultiheadAttention(WIDTH, 2, batch_first=True)

    def forward(self, tokens):
        return self.attention(tokens, tokens, tokens, need_weights=self.need_weights)[0]


def test_macs_equal_manual_count():
    assert count_operations(MixedNetwork(), torch.rand(1, 3, 4, 4)).macs == 16 * 8 * 27 + 2 * 8 * 8 * 16 + 8 * 8 * 16


def test_uncounted_operators_are_listed():
    assert {"batch_norm", "fft_fft"} <= set(count_operations(MixedNetwork(), torch.rand(1, 3, 4, 4)).uncounted)


@pytest.mark.parametrize("need_weights", [False, True])
def test_multihead_attention_is_counted(need_weights):
    assert count_operations(SelfAttention(need_weights), torch.rand(1, TOKEN_COUNT, WIDTH)).macs == ATTENTION_MACS


def test_transformer_encoder_layer_is_counted():
    layer = nn.TransformerEncoderLayer(WIDTH, 2, dim_feedforward=40, batch_first=True)
    expected = ATTENTION_MACS + 2 * TOKEN_COUNT * WIDTH * 40
    assert count_operations(layer, torch.rand(1, TOKEN_COUNT, WIDTH)).macs == expected


def test_counting_leaves_fused_attention_enabled():
    count_operations(SelfAttention(False), torch.rand(1, TOKEN_COUNT, WIDTH))
    assert torch.backends.mha.get_fastpath_enabled()
