import json
import shutil

import numpy as np
import pytest
from PIL import Image
from safetensors.torch import load_file, save_file

import weedbench
from tests.experiment.helpers import DEBLURRER, SEGMENTER, read_records
from tests.support import files, get_tiny_plugin
from weedbench import WeedbenchError
from weedbench.models.checkpoint import CheckpointMetadata, save_weights
from weedbench.utils.hashing import hash_file

pytestmark = pytest.mark.slow

CLASSES_TOML = 'root = "field"\n[classes]\n{}\n'


@pytest.fixture
def field(tmp_path):
    """Return a dataset directory with four training, two validation and two test images."""
    for index, split in enumerate(["train"] * 4 + ["val"] * 2 + ["test"] * 2):
        files.write_random_image(tmp_path / "field" / split / "images" / f"p{index}.png")
        files.write_mask(tmp_path / "field" / split / "masks" / f"p{index}.png", [0, 1, 2])
    files.write_text(tmp_path / "field.toml", CLASSES_TOML.format('0 = "soil"\n1 = "crop"\n2 = "weed"'))
    return tmp_path / "field"


def train_checkpoint(run, path, **options):
    run(scheme="sharp-restored" if "deblur" in options else "sharp-sharp", **{"seg": SEGMENTER, **options})
    stage = next(stage for stage in run.stages if stage.name == "train" and stage.config.label in str(path))
    return shutil.copy(stage.get_weights_path(), path)


def move_image(field, name, source, target):
    for kind in ("images", "masks"):
        (field / source / kind / name).rename(field / target / kind / name)


def score_checkpoint(run, weights, options="", **arguments):
    return run(seg=get_tiny_plugin("Segmenter", f"weights={weights}{options}"), scheme="sharp-sharp", **arguments)


@pytest.fixture
def weights(run, field, tmp_path):
    return train_checkpoint(run, tmp_path / "tiny.Segmenter.safetensors", data=field.with_suffix(".toml"))


@pytest.mark.parametrize(("name", "split"), [("p0.png", "train"), ("p4.png", "val")])
def test_scoring_on_a_training_image_is_an_error(name, split, weights, field, run, tmp_path):
    move_image(field, name, split, "test")
    with pytest.raises(WeedbenchError, match="trained or validated on 1 of the 3 test images"):
        score_checkpoint(run, weights, data=field.with_suffix(".toml"), out=tmp_path / "other")


def test_reencoded_training_image_is_recognized(field, run, tmp_path):
    for path in field.glob("*/images/*.png"):
        Image.open(path).resize((5, 4)).resize((40, 30), Image.Resampling.BICUBIC).point(lambda x: 3 * x - 255).save(
            path
        )
    weights = train_checkpoint(run, tmp_path / "tiny.Segmenter.safetensors", data=field.with_suffix(".toml"))
    move_image(field, "p0.png", "train", "test")
    Image.open(field / "test/images/p0.png").save(field / "test/images/p0.jpg", quality=90)
    (field / "test/images/p0.png").unlink()
    with pytest.raises(WeedbenchError, match="trained or validated on 1 of the 3 test images"):
        score_checkpoint(run, weights, data=field.with_suffix(".toml"))


def test_other_detected_bit_depth_is_an_error(field, run, tmp_path):
    for index, path in enumerate(sorted(field.glob("*/images/*.png"))):
        files.write_image(path, np.random.default_rng(index).integers(0, 4096, (30, 40), np.uint16))
    data = field.with_suffix(".toml")
    weights = train_checkpoint(run, tmp_path / "tiny.Segmenter.safetensors", data=data)
    files.write_image(field / "train/images/p0.png", np.random.default_rng(9).integers(0, 5000, (30, 40), np.uint16))
    with pytest.raises(WeedbenchError, match="trained on 12-bit images"):
        score_checkpoint(run, weights, data=data)
    assert len(score_checkpoint(run, weights, data=f"{data}:bit_depth=14")) == 1


def test_finetuned_checkpoint_keeps_the_earlier_training_images(weights, field, run, tmp_path):
    score_checkpoint(run, weights, ",finetune=true")  # on the demo dataset
    (stage,) = (stage for stage in run.stages if stage.name == "train")
    move_image(field, "p0.png", "train", "test")
    with pytest.raises(WeedbenchError, match="trained or validated on 1 of"):
        score_checkpoint(run, stage.get_weights_path(), data=field.with_suffix(".toml"))


def test_training_images_of_a_format_1_checkpoint_come_from_its_record(run, tmp_path):
    data = files.write_mask_dataset(tmp_path / "field", count=12)
    weights = train_checkpoint(run, tmp_path / "tiny.Segmenter.safetensors", data=data)
    metadata = {"format": 1, "framing": {"scale": 1.0}, "classes": ["soil", "crop", "weed"]}
    checksum = hash_file(weights)
    save_file(load_file(weights), tmp_path / "old.safetensors", {"weedbench": json.dumps(metadata)})
    (record_path,) = (tmp_path / "out").glob("records/*/*.json")
    record_path.write_text(record_path.read_text().replace(checksum, hash_file(tmp_path / "old.safetensors")))
    assert len(score_checkpoint(run, tmp_path / "old.safetensors", data=data)) == 1
    with pytest.raises(WeedbenchError, match="trained or validated on"):
        score_checkpoint(run, tmp_path / "old.safetensors", data=f"{data}:seed=1,shares=(1,1,8)")
    with pytest.raises(WeedbenchError, match="does not list its training images"):
        score_checkpoint(run, tmp_path / "old.safetensors", data=data, out=tmp_path / "other")


def test_supplied_weights_carry_their_real_budget(weights, run):
    assert list(score_checkpoint(run, weights, budget="standard", steps=None).budget) == ["quick:steps=2"]


def test_finetuning_shows_both_budgets(weights, run):
    assert list(score_checkpoint(run, weights, ",finetune=true", steps=3).budget) == ["quick:steps=2+quick:steps=3"]


def test_foreign_deblurrer_has_an_unknown_budget(run, tmp_path):
    weights = train_checkpoint(run, tmp_path / "tiny.Deblurrer.safetensors", deblur=DEBLURRER)
    save_file(load_file(weights), tmp_path / "foreign.safetensors")
    deblurrer = get_tiny_plugin("Deblurrer", f"weights={tmp_path / 'foreign.safetensors'}")
    assert list(run(deblur=deblurrer, seg=SEGMENTER, scheme="sharp-restored").budget) == ["unknown+quick:steps=2"]


@pytest.fixture
def score_channel_network(run, field, tmp_path):
    """Return a function that scores an exact network, whose outputs have the given names, on matching images."""
    for path in field.glob("*/images/*.png"):
        noise = np.random.default_rng(int(path.stem[1:])).integers(0, 120, (30, 40, 3), np.uint8)
        files.write_image(path, noise + 130 * np.eye(3, dtype=np.uint8)[files.create_class_mask()])

    def score(network_classes, class_lines, options=""):
        metadata = CheckpointMetadata(classes=network_classes, training_images={})
        save_weights(tmp_path / "channels.safetensors", {}, metadata)
        data = files.write_text(tmp_path / "field.toml", CLASSES_TOML.format(class_lines))
        network = get_tiny_plugin("ChannelSegmenter", f"weights={tmp_path / 'channels.safetensors'}{options}")
        return run(seg=network, scheme="sharp-sharp", data=data)

    return score


def test_classes_match_by_name_in_any_order(score_channel_network, tmp_path):
    table = score_channel_network(["Background", "crop", "weed"], '0 = "soil"\n2 = "Weed"\n1 = "crop"')
    assert read_records(tmp_path / "out")[0].classes == ["soil", "Weed", "crop"]
    assert table.miou[0] == 1


def test_weight_classes_option_names_the_outputs(score_channel_network):
    table = score_channel_network(None, '0 = "soil"\n2 = "weed"\n1 = "beet"', ",weight_classes=soil,beet,weed")
    assert table.miou[0] == 1


def test_published_class_order_applies_to_a_foreign_checkpoint(run, tmp_path):
    network = weedbench.create("segmenter", "unet-wranet", width=4).net
    save_file(network.state_dict(), tmp_path / "authors.safetensors")
    run(seg=f"unet-wranet:width=4,weights={tmp_path / 'authors.safetensors'}", scheme="sharp-sharp")
    (stage,) = (stage for stage in run.stages if stage.name == "train")
    assert [stage.context.dataset.classes[index] for index in stage.class_indices] == ["soil", "weed", "crop"]


def test_class_that_the_dataset_lacks_is_an_error(score_channel_network):
    with pytest.raises(WeedbenchError, match=r"its classes \['carrot'\] are not among"):
        score_channel_network(["soil", "carrot", "weed"], '0 = "soil"\n1 = "crop"\n2 = "weed"')
