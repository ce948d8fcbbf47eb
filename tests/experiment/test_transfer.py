import json

import numpy as np
import pytest

from tests.experiment.helpers import SEGMENTER, read_records
from tests.support import SMALL_DEMO, files, get_tiny_plugin
from weedbench import WeedbenchError
from weedbench.results.store import ResultStore

pytestmark = pytest.mark.slow

DATASET_PLUGIN = """
import numpy as np
from weedbench import Dataset, Sample

def build(classes: str, order: str = "0123", seed: int = 0, flip: bool = False):
    # The columns are red, green, blue and blue, and `order` holds the class of each.
    mask = np.tile(np.repeat([int(digit) for digit in order], 8), (32, 1)).astype(np.uint8)
    samples = []
    for index, split in enumerate(["train", "val", "test"]):
        noise = np.random.default_rng(5 + seed + index).integers(0, 100, (32, 32, 3), np.uint8)
        image = noise + 150 * np.eye(3, dtype=np.uint8)[np.repeat([0, 1, 2, 2], 8)]
        samples.append(Sample(split, image[::-1] if flip else image, mask=mask, split=split))
    return Dataset(classes.split("/"), samples, name=classes)
"""


@pytest.fixture
def transfer(run, tmp_path):
    """Return a function that tests an exact segmenter of red soil, green crop and blue weed on another dataset."""
    plugin = files.write_text(tmp_path / "columns.py", DATASET_PLUGIN)

    def call(test_options, **options):
        table = run(
            data=f"{plugin}:build:classes=soil/crop/weed,order=0122",
            test_data=f"{plugin}:build:{test_options}",
            seg=get_tiny_plugin("ChannelSegmenter"),
            scheme="sharp-sharp",
            **options,
        )
        return table.iloc[0]

    return call


def test_transfer_reuses_weights_of_plain_run_and_names_both_datasets(run, tmp_path):
    options = {"seg": SEGMENTER, "scheme": "sharp-sharp"}
    run(**options)
    row = run(**options, test_data=f"{SMALL_DEMO},seed=1").iloc[0]
    assert "train" not in run.stage_names
    assert (row.dataset, row.training_dataset) == (
        "demo:height=48,images=9,seed=1,width=64",
        "demo:height=48,images=9,width=64",
    )
    assert len({record.networks["model"].sha256 for record in read_records(tmp_path / "out")}) == 1


def test_classes_match_by_name_in_any_order(transfer):
    assert transfer("classes=Weed/background/crop,order=1200,seed=10").miou == 1


def test_class_map_merges_test_classes(transfer):
    row = transfer("classes=soil/maize/grass/thistle,seed=10", class_map="maize=crop,grass=weed,thistle=weed")
    assert json.loads(row.confusion) == np.diag([256, 256, 512]).tolist()
    assert row.class_map == "grass=weed,maize=crop,thistle=weed"


def test_class_map_merges_training_classes_and_is_part_of_cache_key(transfer):
    options = "classes=soil/plant,order=0111,seed=10"
    assert transfer(options, class_map={"crop": "plant", "weed": "plant"}).miou == 1
    assert json.loads(transfer(options, class_map="crop=soil,weed=plant").confusion) == [[256, 0], [256, 512]]


@pytest.mark.parametrize(
    ("test_options", "class_map", "message"),
    [
        ("classes=soil/maize/weed,order=0122,seed=10", None, r"\['crop'\] of .* \['maize'\] of .*--class-map"),
        ("classes=soil/crop/weed/stone,seed=10", None, r"\['stone'\] of"),
        ("classes=soil/crop/weed/stone,seed=10", "stones=soil", "did you mean 'stone'"),
        ("classes=soil/crop/weed/stone,seed=10", "stone", "OLD=NEW"),
        ("classes=soil/crop/weed,order=0122,seed=-2", None, r"leak: .*\(test = train\)"),
        ("classes=soil/crop/weed,order=0122,seed=-1,flip=true", None, r"leak: .*\(test = val\)"),
    ],
)
def test_invalid_transfer_is_rejected(transfer, test_options, class_map, message):
    with pytest.raises(WeedbenchError, match=message):
        transfer(test_options, class_map=class_map)


def test_transfer_stores_the_splits_of_both_datasets(run, tmp_path):
    training_data, test_data = (files.write_mask_dataset(tmp_path / name) for name in ("first", "second"))
    run(data=training_data, test_data=test_data, deblur="none")
    (record,) = read_records(tmp_path / "out")
    paths = ResultStore(tmp_path / "out").list_split_paths(record.spec)
    assert [path.name.partition("-")[0] for path in paths] == ["second", "first"]


def test_transfer_requires_declared_bit_depths_if_detected_ones_differ(run, tmp_path, caplog):
    def write_dataset(name, maximum, settings):
        generator = np.random.default_rng(maximum)
        for index, split in enumerate(["train", "val", "test"]):
            pixels = generator.integers(0, maximum, (30, 40), np.uint16)
            files.write_image(tmp_path / name / split / "images" / f"{index}.png", pixels)
            files.write_mask(tmp_path / name / split / "masks" / f"{index}.png", [0, 1, 1])
        text = f'root = "{name}"\n{settings}\n[classes]\n0 = "soil"\n1 = "crop"\n'
        return files.write_text(tmp_path / f"{name}.toml", text)

    options = {"data": write_dataset("bright", 5000, "bit_depth = 14\ngsd_mm = 1"), "seg": SEGMENTER, "dry_run": True}
    with pytest.raises(WeedbenchError, match=r"14 bits and those of 'dark' 12.*Set bit_depth for 'dark';"):
        run(**options, test_data=write_dataset("dark", 4000, ""))
    run(**options, test_data=write_dataset("dark", 4000, "bit_depth = 14\ngsd_mm = 3"))
    assert "dark has 3 mm per pixel and the training images 1" in caplog.text
