import pytest

import weedbench
from tests.zoo.reference import TOLERANCE, load_arrays
from weedbench_zoo.deblurrers.mimo_unet import compute_frequency_loss
from weedbench_zoo.deblurrers.mprnet import compute_charbonnier_loss, compute_laplacian
from weedbench_zoo.deblurrers.wranet import WRANet

LOSSES = {
    "wranet_loss": WRANet.loss,
    "psnr_loss": weedbench.psnr_loss,
    "charbonnier": lambda restored, sharp: compute_charbonnier_loss(restored - sharp),
    "edge": lambda restored, sharp: compute_charbonnier_loss(compute_laplacian(restored - sharp)),
    "spectrum_l1": compute_frequency_loss,
}


@pytest.mark.parametrize("name", LOSSES)
def test_loss_matches_reference(name, shared):
    arrays = load_arrays(shared, "losses")
    actual = LOSSES[name](arrays["prediction"], arrays["target"])
    assert actual.item() == pytest.approx(arrays[name].item(), abs=TOLERANCE)
