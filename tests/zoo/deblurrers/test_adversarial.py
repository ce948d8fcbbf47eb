import pytest

from tests.zoo.reference import TOLERANCE, assert_close, load_arrays, load_metadata_and_state
from weedbench_zoo.deblurrers.adversarial import FULL_DISCRIMINATOR_WIDTHS, PATCH_DISCRIMINATOR_WIDTHS, Discriminator

WIDTHS = {"deblurganv2-disc-patch": PATCH_DISCRIMINATOR_WIDTHS, "deblurganv2-disc-full": FULL_DISCRIMINATOR_WIDTHS}


@pytest.mark.slow
@pytest.mark.parametrize("name", WIDTHS)
def test_discriminator_output_matches_reference(name, shared):
    _, state = load_metadata_and_state(shared, name)
    arrays = load_arrays(shared, name)
    discriminator = Discriminator(WIDTHS[name])
    discriminator.model.load_state_dict({key: state[f"model.{key}"] for key in discriminator.model.state_dict()})
    assert_close(discriminator((arrays["input"] + 1) / 2), arrays["output_batch_stats"])


@pytest.mark.slow
@pytest.mark.parametrize("name", WIDTHS)
def test_discriminator_parameter_count_matches_reference(name, shared):
    metadata, _ = load_metadata_and_state(shared, name)
    assert sum(parameter.numel() for parameter in Discriminator(WIDTHS[name]).parameters()) == metadata["parameters"]


@pytest.mark.parametrize(("name", "margin"), [("ragan_ls_d", 1), ("ragan_ls_g", -1)])
def test_relativistic_loss_matches_reference(name, margin, shared):
    arrays = load_arrays(shared, "losses")
    discriminator = Discriminator(PATCH_DISCRIMINATOR_WIDTHS)
    discriminator.record_scores(arrays["scores_real"], arrays["scores_fake"])
    actual = discriminator.compute_relativistic_loss(arrays["scores_real"], arrays["scores_fake"], margin)
    assert actual.item() == pytest.approx(arrays[name].item(), abs=TOLERANCE)
