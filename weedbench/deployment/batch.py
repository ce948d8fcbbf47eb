"""Prediction of many inputs. While one image is computed, the next is read and the previous one is written."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field

from weedbench.backends.torch.allocator import limit_resident_memory
from weedbench.data.band_files import read_bands
from weedbench.data.class_roles import resolve_class_roles
from weedbench.data.sample import Pixels
from weedbench.deployment.concurrency import predict_in_order, prefetch_items
from weedbench.deployment.geolocation import Position, read_position
from weedbench.deployment.input_files import InputFile
from weedbench.deployment.job import PredictJob, SpraySettings
from weedbench.deployment.output_directory import OutputDirectory
from weedbench.deployment.pipeline import Pipeline, list_output_names
from weedbench.deployment.prediction import Prediction
from weedbench.deployment.raster.header import require_geo
from weedbench.deployment.schema import BundleManifest
from weedbench.errors import InvalidFileError, WeedbenchError, format_error_location, truncate_list
from weedbench.utils.extras import require_extra
from weedbench.utils.hashing import hash_file, hash_values
from weedbench.utils.progress import track_progress

logger = logging.getLogger(__name__)

MAX_RESIDENT_BYTES = 2700 * 2**20

ImageRead = tuple[Pixels, Position] | Exception
ImageResult = tuple[Prediction, Position] | Exception


@dataclass
class Batch:
    """One call of `predict`.

    Attributes:
        errors: The cause of each failure, by input name. An error in writing is raised instead.
    """

    files: Sequence[InputFile]
    manifest: BundleManifest
    job: PredictJob
    spray: SpraySettings | None
    output_directory: OutputDirectory
    errors: dict[str, str] = field(default_factory=dict)

    def validate_settings(self) -> None:
        """Raise if the pipeline or the inputs cannot give the requested outputs."""
        kinds = {file.kind for file in self.files}
        output_names = list_output_names(self.manifest)
        if self.job.probabilities and "probabilities" not in output_names:
            raise WeedbenchError(f"--probabilities needs a segmenter, and {self.manifest.run} has none")
        if self.job.probabilities and "video" in kinds:
            raise WeedbenchError("--probabilities applies to images and rasters; predict videos without it")
        if self.spray is None:
            return
        if not output_names & {"mask", "boxes"}:
            raise WeedbenchError(f"--spray-cell-size needs a segmenter or a detector, and {self.manifest.run} has none")
        if "raster" not in kinds:
            names = truncate_list([file.name for file in self.files], 3)
            raise WeedbenchError(f"--spray-cell-size needs a GeoTIFF with a CRS, but there is none in {names}")
        if not self._list_weed_classes():
            raise WeedbenchError(
                f"--spray-cell-size needs a weed class, but the classes are {', '.join(self.manifest.classes)}; "
                "declare one with roles in the dataset's TOML file, or with class_roles in bundle.json"
            )

    def find_pending_files(self) -> dict[InputFile, str]:
        """Return the checksum of each input that is new, has changed or lacks an output."""
        checksums = {}
        for file in track_progress(self.files, "hash the inputs"):
            checksum = _compute_checksum(file)
            if not self.output_directory.has_outputs(file, checksum):
                checksums[file] = checksum
        return checksums

    def predict_files(self, pipeline: Pipeline, checksums: dict[InputFile, str]) -> None:
        """Predict the inputs in `checksums`."""
        if any(file.kind != "raster" for file in checksums):
            pipeline.scaler.log_scale("--gsd-mm", self.job.gsd_mm)
        for file in checksums:
            self.output_directory.remove_outputs(file)
        if images := {file: checksum for file, checksum in checksums.items() if file.kind == "image"}:
            self._predict_images(pipeline, images)
        for file, checksum in checksums.items():
            if file.kind != "image":
                with self._record_failure(file):
                    self._predict_stream(pipeline, file, checksum)

    def write_prescriptions(self) -> None:
        """Derive the prescription map of each completed raster from its outputs, if one is requested."""
        for file in self.files:
            if self.spray and file.kind == "raster" and file.name not in self.errors:
                with self._record_failure(file):
                    self._write_prescription(file, self.spray)

    def _predict_images(self, pipeline: Pipeline, checksums: dict[InputFile, str]) -> None:
        columns = pipeline.scaler.build_columns(self.job.gsd_mm)
        write_outputs = self.output_directory.write_image_outputs

        def predict_image(pipeline: Pipeline, read: ImageRead) -> ImageResult:
            if isinstance(read, Exception):
                return read
            pixels, position = read
            try:
                return pipeline(pixels, gsd_mm=self.job.gsd_mm, probabilities=self.job.probabilities), position
            except Exception as error:  # a plugin may raise any type
                return error

        with ExitStack() as stack:
            stack.enter_context(limit_resident_memory(MAX_RESIDENT_BYTES))
            reader = stack.enter_context(ThreadPoolExecutor(1))
            writer = stack.enter_context(ThreadPoolExecutor(1))
            reads = prefetch_items(map(self._read_image, checksums), reader)
            results = stack.enter_context(closing(predict_in_order(pipeline, predict_image, reads)))
            pending_write = writer.submit(lambda: None)
            for file in track_progress(list(checksums), "predict"):
                result = next(results)
                if isinstance(result, Exception):
                    self._add_failure(file, result)
                    continue
                pending_write.result()
                image_columns = result[1]._asdict() | columns
                pending_write = writer.submit(write_outputs, file, checksums[file], result[0], image_columns)
                del result  # lets its arrays be freed once they are written
            pending_write.result()

    def _read_image(self, file: InputFile) -> ImageRead:
        try:
            pixels = read_bands(file.source, self.manifest.bands, self.job.bit_depth, self.job.file_bands)
            return pixels, read_position(file.paths[0])
        except Exception as error:  # fails this image only
            return error

    def _predict_stream(self, pipeline: Pipeline, file: InputFile, checksum: str) -> None:
        """Predict a raster or a video, whose outputs grow in a work directory until they are complete."""
        with self.output_directory.open_work_directory(file, checksum, self.job) as directory:
            if file.kind == "video":
                require_extra("video", "a video", "av")
                from weedbench.deployment.video import predict_video

                columns = predict_video(pipeline, file.paths[0], self.job, directory)
                columns |= Position()._asdict() | pipeline.scaler.build_columns(self.job.gsd_mm)
            else:
                require_geo()
                from weedbench.deployment.raster.predict import predict_raster

                columns = predict_raster(pipeline, file.source, self.job, self.spray, directory)
            self.output_directory.move_outputs(file, checksum, directory, columns)

    def _write_prescription(self, file: InputFile, spray: SpraySettings) -> None:
        require_geo()
        from weedbench.deployment.raster.prescription import Prescription
        from weedbench.deployment.raster.reader import open_raster

        with (
            open_raster(file.source, self.manifest.bands, self.job.file_bands) as raster,
            self.output_directory.open_work_directory(file, "prescription", self.job) as directory,
        ):
            prescription = Prescription(raster, spray, self.manifest.classes, self._list_weed_classes())
            columns = prescription.write_files(self.output_directory.get_output_paths(file), directory / "outputs")
            self.output_directory.move_prescription(file, directory, columns)

    def _list_weed_classes(self) -> list[str]:
        classes = self.manifest.classes
        roles = resolve_class_roles(classes, self.manifest.class_roles, "mask" in list_output_names(self.manifest))
        return [name for name, role in zip(classes, roles, strict=True) if role == "weed"]

    @contextmanager
    def _record_failure(self, file: InputFile) -> Iterator[None]:
        try:
            yield
        except OSError:
            raise
        except Exception as error:  # a plugin may raise any type
            self._add_failure(file, error)

    def _add_failure(self, file: InputFile, error: Exception) -> None:
        if isinstance(error, InvalidFileError) and [error.problem.file] == file.paths:
            self.errors[file.name] = error.problem.cause
        else:
            self.errors[file.name] = format_error_location(error)
        if len(self.files) > 1:  # otherwise the cause is in the exception that follows at once
            logger.info("failed: %s: %s", file.name, self.errors[file.name])


def _compute_checksum(file: InputFile) -> str:
    try:
        checksums = [hash_file(path) for path in file.paths]
    except OSError:  # reported when the file is read
        return ""
    # A raster's checksum differs from its file's, under which the outputs of a plain image may be stored.
    return checksums[0] if len(checksums) == 1 and file.kind != "raster" else hash_values(*checksums)
