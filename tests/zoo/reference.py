"""Outputs of the authors' own networks on synthetic weights, from the shared reference data."""

import json
import runpy
from dataclasses import dataclass

import numpy as np
import torch

import weedbench

TOLERANCE = 1e-4


def load_arrays(shared, name):
    with np.load(shared / "reference" / "deblur" / f"{name}.npz") as arrays:
        return {key: torch.from_numpy(value) for key, value in arrays.items()}


def load_metadata_and_state(shared, name):
    directory = shared / "reference" / "deblur"
    metadata_file = directory / f"{name}.json"
    fill_state = runpy.run_path(directory / "fill.py")["fill_state"]
    state = {key: torch.from_numpy(value) for key, value in fill_state(metadata_file).items()}
    return json.loads(metadata_file.read_text()), state


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=TOLERANCE)


@dataclass
class ReferenceCase:
    """A zoo network with the reference weights, and the authors' metadata, inputs and outputs."""

    network: torch.nn.Module
    metadata: dict
    arrays: dict

    @property
    def variants(self):
        """The suffixes of the input and output arrays."""
        return [key.removeprefix("input") for key in self.arrays if key.startswith("input")]

    @torch.no_grad()
    def assert_output_matches(self, network, variant=""):
        minimum = self.metadata["input_range"][0]
        images = (self.arrays[f"input{variant}"] - minimum) / (1 - minimum)
        actual = network(images) * (1 - minimum) + minimum
        assert_close(actual, self.arrays.get(f"output{variant}_batch_stats", self.arrays[f"output{variant}"]))


def load_reference_case(shared, name, kind, component, temporary_directory):
    """Create `component` from a checkpoint file in the authors' layout."""
    metadata, state = load_metadata_and_state(shared, name)
    layout = metadata["checkpoint"]
    state = {layout["key_prefixes"][-1] + key: value for key, value in state.items()}
    checkpoint_file = temporary_directory / "authors.pth"
    torch.save({layout["top_level_key"]: state, "epoch": 3}, checkpoint_file)
    network = weedbench.create(kind, component, weights=checkpoint_file)
    checkpoint_file.unlink()
    return ReferenceCase(network, metadata, load_arrays(shared, name))
