"""Entries for the built-in networks: attributes, recipes, outputs, losses, initialisers and training steps."""

from dataclasses import fields, replace
from functools import cache, partial

import numpy as np
import timm
import torch
from safetensors.torch import save_file
from torchvision.models import vgg

import weedbench
from tests.golden.revisions import REQUIRED_MODULES, list_components, select_component_revision, select_stage_revisions
from tests.golden.store import Entry
from tests.golden.values import Approximate, compute_digest, compute_signature, create_rng
from tests.support.spandrel_files import write_spandrel_checkpoint
from weedbench.plugins.registry import get_registry

NETWORK_KINDS = ("deblurrer", "segmenter", "detector", "classifier")
CLASS_COUNT = 3
# Relative. Outputs differ by up to 1e-4 between instruction sets.
OUTPUT_TOLERANCE = 1e-3
LOSS_TOLERANCE = 2e-4
VARIANCE_OFFSET = 0.05  # keeps batch norm from amplifying rounding errors
POOL_SIZE = 100_003
SCHEDULE_POINTS = [(0, 1000), (30, 1000), (400, 1000), (850, 1000), (999, 1000), (500, 500_000), (460_000, 500_000)]

# The options of each entry, where the defaults are too heavy or other values select other code.
VARIANTS = {
    "wranet": ["width=16"],
    "nafnet": ["width=8"],
    "hinet": ["width=8"],
    "mimo-unet": ["width=8"],
    "mimo-unet-plus": ["width=8"],
    "mprnet": ["width=16"],
    "deblurganv2": ["", "backbone=mobilenet"],
    "restormer": ["width=4,blocks=1"],
    "fftformer": ["width=4,blocks=1"],
    "uformer": ["width=2,blocks=2"],
    "dinov2": ["encoder=test_vit"],
    "fpn": ["", "encoder=test_vit"],
    "unet": ["width=8"],
    "unet-wranet": ["width=8"],
    "steadynet": ["encoder=convnext_atto"],
    "steadynet-directed": ["encoder=convnext_atto"],
    "yolov4-tiny": ["", "attention=true,loss=squared"],
}


@cache
def create_random_pool():
    return torch.from_numpy(create_rng("weights").standard_normal(POOL_SIZE).astype(np.float32))


@torch.no_grad()
def fill_parameters(network):
    """Fill each parameter as a function of its state-dict key, independent of the order of construction."""
    for key, parameter in network.named_parameters():
        pool = create_random_pool().roll(create_rng(key).randint(POOL_SIZE))
        noise = pool.repeat(parameter.numel() // POOL_SIZE + 1)[: parameter.numel()].view(parameter.shape)
        if parameter.squeeze().ndim > 1:
            parameter.copy_(noise.mul_(parameter[0].numel() ** -0.5))
        elif parameter.ndim == 1 and key.endswith("weight"):  # the scale of a normalisation layer
            parameter.copy_(1 + 0.1 * noise)
        else:
            parameter.copy_(0.1 * noise)
    return network


def write_vgg_weights(directory):
    """Write seeded weights for the convolutions of VGG-16, in place of the published ones."""
    path = directory / "vgg16.safetensors"
    if not path.exists():
        features = fill_parameters(vgg.make_layers(vgg.cfgs["D"]))
        save_file(features.state_dict(prefix="features."), path)
    return path


def create_network(row, options, directory):
    """Create a network without any download. Return the wrapper that pads its input, and the network itself."""
    arguments = {"pretrained": False}
    if encoder := options.partition("encoder=")[2]:  # load_pretrained sets lr_share and freezes layers
        arguments["pretrained"] = directory / f"{encoder}.safetensors"
        save_file(timm.create_model(encoder).state_dict(), arguments["pretrained"])
    if row["name"] == "spandrel":
        arguments["architecture_from"] = write_spandrel_checkpoint(directory / "compact.pth")
    if row["name"] == "deblurganv2":
        arguments["perceptual_weights"] = write_vgg_weights(directory)
    wrapper = weedbench.create(row["kind"], f"{row['name']}:{options}", **arguments)
    (network,) = wrapper.children()
    return wrapper, network


def create_images(label, *shape):
    return torch.from_numpy(create_rng(label).rand(*shape).astype(np.float32))


def create_batch(kind, network):
    multiple = getattr(network, "size_multiple", 1)
    # Batch statistics of 1x1 feature maps, as Inception has at its min_size, amplify rounding errors.
    minimum_side = max(getattr(network, "min_size", 1), 160 if kind == "classifier" else 64)
    side = -(-minimum_side // multiple) * multiple
    images = create_images("batch", 2, 3, side, side)
    if kind == "deblurrer":
        return images, 0.8 * images + 0.2 * create_images("sharp", *images.shape)
    if kind == "segmenter":
        return images, torch.from_numpy(create_rng("masks").randint(CLASS_COUNT, size=(2, side, side))).long()
    if kind == "classifier":
        return images, torch.tensor([0, 2])
    return images, [
        {"boxes": torch.tensor([[3.0, 5, 30, 42], [25, 18, 61, 57]]), "labels": torch.tensor([0, 2])},
        {"boxes": torch.zeros(0, 4), "labels": torch.zeros(0, dtype=torch.int64)},
    ]


def list_dropout_layers(network):
    return [module for module in network.modules() if type(module).__name__.startswith(("Dropout", "DropPath"))]


def enter_training_mode(network):
    """Enter training mode without dropout, whose masks depend on whether torch was built with MKL."""
    network.train()
    for layer in list_dropout_layers(network):
        layer.eval()
    torch.manual_seed(0)


def approximate_scalar(tensor, relative=LOSS_TOLERANCE):
    return Approximate(tensor.item(), relative * abs(tensor.item()))


def describe_recipe(recipe):
    """Describe all fields. The behaviour of `loss` and `initialise` is pinned with the network's outputs."""
    if recipe is None:
        return None
    values = {field.name: getattr(recipe, field.name) for field in fields(recipe)}
    values["schedule"] = Approximate([float(recipe.schedule(*point)) for point in SCHEDULE_POINTS], 1e-12)
    return {name: "function" if callable(value) else value for name, value in values.items()}


def describe_attributes(network):
    """Describe a network as it was built, before its parameters are filled."""
    constants = {}
    for key, parameter in sorted(network.named_parameters()):
        distinct = parameter.detach().flatten()[:64].unique()
        if len(distinct) <= 2 < parameter.numel():
            constants[key] = [round(value, 3) for value in distinct.tolist()]
    dropout_rates = [
        getattr(layer, "p", None) or getattr(layer, "drop_prob", 0) for layer in list_dropout_layers(network)
    ]
    return {
        **{name: getattr(network, name, None) for name in ("size_multiple", "min_size", "pad_value", "tile")},
        "lr_share": [[key, module.lr_share] for key, module in network.named_modules() if hasattr(module, "lr_share")],
        "state_dict": compute_digest({key: list(tensor.shape) for key, tensor in network.state_dict().items()}),
        "frozen": compute_digest(sorted(key for key, tensor in network.named_parameters() if not tensor.requires_grad)),
        "constant_parameters": compute_digest(constants),
        "norm_momenta": sorted({module.momentum for module in network.modules() if getattr(module, "momentum", None)}),
        "dropout_rate_sum": Approximate(float(sum(dropout_rates)), 1e-5),
    }


def calibrate_batch_norm(kind, network):
    """Set the running statistics from one batch. Otherwise a deep network's output barely depends on its input."""
    layers = [module for module in network.modules() if isinstance(module, torch.nn.BatchNorm2d)]
    if not layers:
        return
    for layer in layers:
        layer.momentum = 1.0
    images, targets = create_batch(kind, network)
    enter_training_mode(network)
    if kind == "detector":
        network(images, targets)
    else:
        network(images)
    for layer in layers:
        layer.running_var += VARIANCE_OFFSET
    network.eval()


def describe_output(kind, wrapper):
    images = create_images("input", 1, 3, 45, 59)
    output = wrapper(images)
    if kind == "detector":
        scores, indices = output[0]["scores"].topk(min(3, len(output[0]["scores"])))
        return {
            "scores": Approximate(scores.tolist(), OUTPUT_TOLERANCE),
            "boxes": Approximate(output[0]["boxes"][indices].flatten().tolist(), 0.02),
            "labels": output[0]["labels"][indices].tolist(),
        }
    if kind == "deblurrer":  # the input would dominate the signature of a residual network
        output = output - images
    return {"shape": list(output.shape), "signature": compute_signature(output, relative=OUTPUT_TOLERANCE)}


def compute_losses(kind, network, recipes):
    images, targets = create_batch(kind, network)
    enter_training_mode(network)
    if kind == "detector":
        return {"loss": approximate_scalar(network(images, targets))}
    functions = {name: recipe.loss for name, recipe in recipes.items() if recipe and recipe.loss}
    if hasattr(network, "loss"):
        functions["loss"] = network.loss
    output = network(images) if functions else None
    return {name: approximate_scalar(function(output, targets)) for name, function in functions.items()} or None


def run_initialiser(network, recipe):
    if not (recipe and recipe.initialise):
        return None
    torch.manual_seed(0)
    recipe.initialise(fill_parameters(network))
    samples = [parameter.flatten()[:64] for _, parameter in sorted(network.named_parameters())]
    return compute_signature(torch.cat(samples), relative=1e-5)


def run_training_step(kind, network, recipe):
    """Call the network's own step twice with SGD, since Adam amplifies rounding errors in near-zero gradients."""
    if not (recipe and hasattr(network, "training_step")):
        return None
    recipe = replace(recipe, momentum=0.0, lr=1e-4)
    step = fill_parameters(network.training_step(network, recipe, weedbench.cross_entropy_dice_loss))
    images, targets = create_batch(kind, network)
    enter_training_mode(step)
    return {
        "loss_0": approximate_scalar(step(images, targets, 0), 1e-3),
        "loss_1": approximate_scalar(step(images, targets, 1), 1e-2),  # includes the rounding errors of one update
    }


def fit_anchors(network):
    if not hasattr(network, "fit_anchors"):
        return None
    network.fit_anchors(8 + 90 * create_images("box sizes", 60, 2))
    return compute_signature(network.eval().candidates(create_images("input", 1, 3, 64, 64))[0], relative=5e-3)


@cache
def measure_network(kind, name, options, directory):
    """Compute the values of the entries of one network, which is built only once."""
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        wrapper, network = create_network({"kind": kind, "name": name}, options, directory)
        recipes = {name: getattr(network, name, None) for name in ("recipe", "paper_recipe")}
        values = describe_attributes(network)
        with torch.no_grad():
            fill_parameters(network)
            calibrate_batch_norm(kind, network)
            values["output"] = describe_output(kind, wrapper)
            values["anchors"] = fit_anchors(network)
            values["losses"] = compute_losses(kind, network, recipes)
            values["initialisers"] = {key: run_initialiser(network, recipe) for key, recipe in recipes.items()}
        if options or name != "deblurganv2":  # its step is the same with the lighter backbone
            values["steps"] = {key: run_training_step(kind, network, recipe) for key, recipe in recipes.items()}
    return {
        "networks": values,
        "inference": values["output"],
        "recipes": {key: describe_recipe(recipe) for key, recipe in recipes.items()},
    }


def get_values(prefix, row, options, directory):
    return measure_network(row["kind"], row["name"], options, directory)[prefix]


def list_entries():
    train_revision = select_stage_revisions("train")
    entries = [Entry("recipes/default", train_revision, lambda directory: describe_recipe(weedbench.Recipe()))]
    for row in list_components(*NETWORK_KINDS):
        revision = select_component_revision(row["kind"], row["name"])
        component = get_registry().get_component(row["kind"], row["name"])
        if component.paper_revision > 1:
            revision |= {f"{row['kind']} {row['name']} paper recipe": component.paper_revision}
        # The default fields of a recipe belong to the train stage.
        revisions_by_prefix = {"networks": revision, "recipes": revision | train_revision}
        if component.inference_revision:
            revisions_by_prefix["inference"] = {f"{row['kind']} {row['name']} inference": component.inference_revision}
        for prefix, revisions in revisions_by_prefix.items():
            for options in VARIANTS.get(row["name"], [""]):
                entries.append(
                    Entry(
                        f"{prefix}/{row['kind']}/{row['name']}:{options}".removesuffix(":"),
                        revisions,
                        partial(get_values, prefix, row, options),
                        slow=True,
                        required_module=REQUIRED_MODULES.get(row["name"]),
                    )
                )
    return entries
