"""Measure the PSNR that a deblurrer's published weights reach on blurred crops of CWFID's test images."""

from pathlib import Path

import click
import numpy as np
import torch
from scipy.ndimage import uniform_filter

import weedbench
from weedbench.models.tensors import quantize_batch, to_tensor

CROP_SIZE = 192


def find_plant_window(mask: np.ndarray) -> tuple[slice, slice]:
    """Return the window with the most plant pixels."""
    half_size = CROP_SIZE // 2
    density = uniform_filter((mask > 0).astype(float), CROP_SIZE)[half_size:-half_size, half_size:-half_size]
    top, left = np.unravel_index(density.argmax(), density.shape)
    return slice(top, top + CROP_SIZE), slice(left, left + CROP_SIZE)


def compute_psnr(image: np.ndarray, sharp: np.ndarray) -> float:
    return -weedbench.psnr_loss(to_tensor(image), to_tensor(sharp)).item()


@click.command()
@click.argument("deblurrer")
@click.option("--data-root", type=Path, help="CWFID's directory. By default it is downloaded.")
@click.option("--blur", "blur_name", default="trajectory", show_default=True)
@click.option("--images", "image_count", default=6, show_default=True)
@torch.no_grad()
def measure_psnr(deblurrer: str, data_root: Path | None, blur_name: str, image_count: int) -> None:
    """Print the PSNR before and after DEBLURRER, such as fftformer:weights=fftformer_GoPro.pth."""
    weedbench.retain_freed_memory()
    network = weedbench.create("deblurrer", deblurrer)
    blur = weedbench.create("blur", blur_name)
    rows = []
    for index, sample in enumerate(weedbench.create("dataset", "cwfid", root=data_root).samples("test")[:image_count]):
        window = find_plant_window(sample.mask)
        sharp = sample.image[window]
        blurred = blur(sample.image, np.random.default_rng(index))[window]
        restored = quantize_batch(network(to_tensor(blurred)))[0].numpy()
        rows.append((compute_psnr(blurred, sharp), compute_psnr(restored, sharp)))
        click.echo("{}: {:.2f} dB blurred, {:.2f} dB restored".format(sample.id, *rows[-1]))
    click.echo("mean: {:.2f} dB blurred, {:.2f} dB restored".format(*np.mean(rows, 0)))


if __name__ == "__main__":
    measure_psnr()
