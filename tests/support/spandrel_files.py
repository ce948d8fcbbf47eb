"""A very small checkpoint that spandrel recognizes."""

import torch


def write_spandrel_checkpoint(path, upscale=1, channels=3):
    """Write a random Real-ESRGAN Compact network in BasicSR's layout, and return `path`."""
    from spandrel.architectures.Compact import Compact

    network = Compact(num_in_ch=channels, num_out_ch=channels, num_feat=4, num_conv=1, upscale=upscale)
    torch.save({"params": network.state_dict()}, path)
    return path
