"""The settings of `predict`, and the state that it keeps. Changing a stored field needs a migration."""

import math
from dataclasses import dataclass
from typing import Any

import msgspec

from weedbench.errors import WeedbenchError

PREDICT_STATE_FORMAT = 2


class PredictJob(msgspec.Struct, kw_only=True):
    """The settings that all calls of `predict` with one output directory must share.

    Attributes:
        format: The version of the state's format.
        input_directory: The absolute path of the directory that contains all inputs. It is stored as `photos`.
        run: The run id.
        precision: The inference precision.
        min_score: The minimum score of a kept detection.
        changed_code: By component kind, the source digest of each step whose code is not that of the run.
        bit_depth: The number of bits at which 16-bit files are read; null until there is such a file.
        file_bands: The names of all bands of a multi-band file that does not name them itself.
        gsd_mm: The millimetres per pixel of the inputs, if the user gave them.
        trained_gsd_mm: The millimetres per pixel to which inputs are resampled, if the bundle has them.
        probabilities: Whether probability maps are written.
        frame_stride: The interval between the predicted frames of a video.
    """

    format: int = PREDICT_STATE_FORMAT
    input_directory: str = msgspec.field(name="photos")
    run: str
    precision: str
    min_score: float
    changed_code: dict[str, str] = {}
    bit_depth: int | None = None
    file_bands: tuple[str, ...] | None = None
    gsd_mm: float | None = None
    trained_gsd_mm: float | None = None
    probabilities: bool = False
    frame_stride: int = 1


class InputState(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The state of an input whose outputs are complete.

    Attributes:
        sha256: The checksum of the input file.
        stem: The path of its outputs in each subdirectory, without their suffix.
        files: The paths of its outputs, relative to the output directory.
        prescription_files: The same for its prescription map, which is derived from those outputs.
        row: Its row in predictions.csv.
    """

    sha256: str
    stem: str
    files: list[str]
    prescription_files: list[str] = []
    row: dict[str, Any]


@dataclass(frozen=True)
class SpraySettings:
    """The settings of a prescription map. They may differ between calls with one output directory."""

    cell_size: float  # metres
    threshold: float  # a cell is sprayed if weeds cover more than this fraction of it
    margin: float  # metres

    def __post_init__(self) -> None:
        if not 0 < self.cell_size < math.inf:
            raise WeedbenchError(f"spray_cell_size must be a positive number of metres, got {self.cell_size}")
        if not 0 <= self.threshold < 1:
            raise WeedbenchError(f"spray_threshold must be a fraction from 0 to below 1, got {self.threshold}")
        if not 0 <= self.margin < math.inf:
            raise WeedbenchError(f"spray_margin must be a number of metres from 0, got {self.margin}")
