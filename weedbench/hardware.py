"""Hardware profiles, and their resolution to the devices of this machine."""

import os
import platform
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
import torch
from filelock import ReadWriteLock

from weedbench.errors import InvalidFileError, WeedbenchError, create_unknown_name_error
from weedbench.utils.cgroups import read_cpu_quota
from weedbench.utils.extras import import_onnxruntime, require_onnx
from weedbench.utils.files import slugify
from weedbench.utils.toml_files import read_named_toml
from weedbench.utils.validation import validate_model

PROFILE_DIRECTORY = Path(__file__).with_name("hardware_profiles")
PRECISIONS_BY_RUNTIME = {"torch": ("float32", "bfloat16", "float16"), "onnxruntime": ("float32", "int8")}
CPU_PROVIDER = "CPUExecutionProvider"
CUDA_PROVIDER = "CUDAExecutionProvider"
TENSORRT_PROVIDER = "TensorrtExecutionProvider"
PROVIDERS_BY_DEVICE = {"cpu": CPU_PROVIDER, "cuda": CUDA_PROVIDER, "mps": "CoreMLExecutionProvider"}
BOARD_MODEL_FILE = Path("/proc/device-tree/model")
CPU_INFO_FILE = Path("/proc/cpuinfo")

PositiveInt = Annotated[int, msgspec.Meta(ge=1)]


class HardwareProfile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The settings of a hardware profile's TOML file."""

    device: str = "cpu"
    threads: PositiveInt | None = None  # by default torch's thread count, within a container's CPU quota
    precision: str = "auto"
    runtime: str | None = None  # by default torch, unless `provider` or int8 requires onnxruntime
    provider: str | None = None  # by default, the device's ONNX Runtime execution provider
    memory_cap_mib: PositiveInt | None = None
    board: str = ""  # text that the machine's board model must contain


class HardwareUnavailableError(WeedbenchError):
    """This machine lacks the device, board or execution provider that a profile requires."""


@dataclass(frozen=True)
class Hardware:
    """A resolved hardware profile."""

    device: str
    precision: str
    name: str  # of the detected processor
    threads: int
    native_bfloat16: bool = False
    memory_cap_mib: int | None = None
    device_uuid: str = ""  # distinguishes the GPUs of one machine
    provider: str | None = None  # ONNX Runtime's execution provider; without one, networks run on torch

    @property
    def is_gpu(self) -> bool:
        return self.device != "cpu"

    @property
    def is_cuda(self) -> bool:
        return self.device.startswith("cuda")

    @property
    def needs_symmetric_int8(self) -> bool:
        """Whether the provider accepts only signed int8 with zero points of 0."""
        return self.provider == TENSORRT_PROVIDER

    @property
    def numerics(self) -> dict[str, str]:
        """The settings that a network's outputs depend on."""
        runtime = {"runtime": "onnxruntime", "provider": self.provider} if self.provider else {"runtime": "torch"}
        if self.provider and self.is_cuda:
            runtime["tf32"] = "off"  # separates these results from cached ones that ONNX Runtime computed in TF32
        return {"device": self.device.partition(":")[0], "precision": self.precision, **runtime}

    @property
    def fingerprint(self) -> dict[str, str]:
        """The settings that a network's latency and memory depend on."""
        name = self.name
        if not self.is_gpu:
            name += f", {self.threads} CPU {'threads' if self.threads > 1 else 'thread'}"
        if self.provider:
            name += f", ONNX Runtime on {self.provider.removesuffix('ExecutionProvider')}"
        return {"name": name, **self.numerics}

    @property
    def training_hardware(self) -> "Hardware":
        """The same device for training: on torch, and not in float16, in which gradients underflow."""
        if self.provider or self.precision == "float16":
            return replace(self, precision="bfloat16" if self.native_bfloat16 else "float32", provider=None)
        return self

    def autocast(self) -> torch.autocast:
        enabled = self.precision in ("bfloat16", "float16")
        dtype = getattr(torch, self.precision) if enabled else None
        return torch.autocast(torch.device(self.device).type, dtype, enabled)

    @contextmanager
    def disable_tf32(self) -> Iterator[None]:
        """Prevent cuDNN and cuBLAS from rounding float32 to TF32 within the block, whichever API enabled that."""
        backends: Any = torch.backends
        with ExitStack() as stack:
            # The legacy flag is unreadable whenever it contradicts fp32_precision, and `cudnn.flags` reads it.
            with suppress(RuntimeError):
                if backends.cudnn.allow_tf32:
                    backends.cudnn.allow_tf32 = False
                    stack.callback(setattr, backends.cudnn, "allow_tf32", True)
            # Parents come first, so that a setting that is inherited is not overwritten.
            for backend in (backends, backends.cudnn, backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul):
                if backend.fp32_precision == "tf32":
                    backend.fp32_precision = "ieee"
                    stack.callback(setattr, backend, "fp32_precision", "tf32")
            yield

    @contextmanager
    def limit_threads(self) -> Iterator[None]:
        previous_count = torch.get_num_threads()
        if previous_count == self.threads:  # setting the count also clears the cache of convolution kernels
            yield
            return
        torch.set_num_threads(self.threads)
        try:
            yield
        finally:
            torch.set_num_threads(previous_count)

    def lock_device(self, exclusive: bool) -> AbstractContextManager[None]:
        """Lock the device among this user's processes: exclusively if `exclusive`, as for timing, otherwise shared."""
        directory = Path(tempfile.gettempdir(), f"weedbench-{os.getuid() if hasattr(os, 'getuid') else 'locks'}")
        directory.mkdir(mode=0o700, exist_ok=True)
        lock_path = directory / slugify(f"{platform.node()}-{self.device_uuid or self.device}")
        lock = ReadWriteLock(lock_path, is_singleton=False)
        return lock.write_lock() if exclusive else lock.read_lock()

    def check_memory_cap(self, required_mib: float | None) -> None:
        if self.memory_cap_mib and required_mib and required_mib > self.memory_cap_mib:
            cap = f"the hardware's cap of {self.memory_cap_mib:,} MiB"
            raise WeedbenchError(f"the pipeline needs {required_mib:,.0f} MiB, over {cap}; try a smaller tile=")

    def synchronize(self) -> None:
        if self.is_gpu:
            torch.accelerator.synchronize(self.device)


DEFAULT_ONNX_CPU = Hardware("cpu", "float32", "", threads=0, provider=CPU_PROVIDER)  # 0: ONNX Runtime's default


def resolve_hardware(profile: str | Path = "auto", precision: str = "auto") -> Hardware:
    """Resolve a profile's name or file. The default is CUDA if present, else the CPU, in bfloat16 where native."""
    if profile == "auto":
        profile = "cuda" if torch.cuda.is_available() and precision != "int8" else "cpu"
    indexed_match = re.fullmatch(r"(cuda(?:-half)?):(\d+)", str(profile))
    path, content = read_named_toml("hardware", indexed_match[1] if indexed_match else profile, PROFILE_DIRECTORY)
    settings = validate_model(content, HardwareProfile, path)
    device = f"cuda:{indexed_match[2]}" if indexed_match else settings.device
    if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", device):
        raise InvalidFileError(path, f"device = {device!r}: expected cpu, cuda, cuda:N or mps")
    if precision == "auto":
        precision = settings.precision
    known_precisions = {"auto"}.union(*PRECISIONS_BY_RUNTIME.values())
    if precision not in known_precisions:
        raise create_unknown_name_error("precision", precision, known_precisions)
    provider = _select_provider(settings, device, precision, path)

    board = BOARD_MODEL_FILE.read_text(errors="replace").strip("\0\n ") if BOARD_MODEL_FILE.exists() else ""
    if settings.board.lower() not in board.lower():
        raise HardwareUnavailableError(
            f"the hardware {path.stem!r} needs a {settings.board} board, which this machine does not have"
        )
    processor_name, native_bfloat16, device_uuid = _detect_processor(device, path.stem)
    if provider:
        check_provider(provider)
    if precision == "auto":
        precision = "bfloat16" if native_bfloat16 and not provider else "float32"
    return Hardware(
        device=device,
        precision=precision,
        name=f"{board}: {processor_name}" if board else processor_name,
        threads=settings.threads or _get_default_thread_count(),
        native_bfloat16=native_bfloat16,
        memory_cap_mib=settings.memory_cap_mib,
        device_uuid=device_uuid,
        provider=provider,
    )


def _get_default_thread_count() -> int:
    """Return torch's thread count, limited to the CPU quota, which torch ignores."""
    quota = read_cpu_quota()
    return min(torch.get_num_threads(), max(int(quota), 1)) if quota else torch.get_num_threads()


def _select_provider(settings: HardwareProfile, device: str, precision: str, path: Path) -> str | None:
    """Validate the runtime settings, and return the ONNX Runtime execution provider, or None for torch."""
    has_provider = settings.provider is not None
    runtime = settings.runtime
    if runtime is None:
        runtime = "onnxruntime" if precision == "int8" or has_provider else "torch"
    if runtime not in PRECISIONS_BY_RUNTIME or (runtime == "torch" and has_provider):
        raise InvalidFileError(
            path, f"runtime = {runtime!r}: expected torch or onnxruntime; only onnxruntime accepts a provider"
        )
    precisions = PRECISIONS_BY_RUNTIME[runtime]
    if precision not in ("auto", *precisions):
        raise InvalidFileError(path, f"the runtime {runtime} supports {' or '.join(precisions)}, not {precision}")
    if runtime == "torch":
        return None
    provider = settings.provider or PROVIDERS_BY_DEVICE[device.partition(":")[0]]
    if provider != CPU_PROVIDER and settings.memory_cap_mib:
        raise InvalidFileError(path, f"memory_cap_mib cannot be checked: the memory of the {provider} is not measured")
    if provider == CPU_PROVIDER and device != "cpu":
        raise InvalidFileError(path, f"the {provider} does not run on {device}")
    return provider


def check_provider(provider: str) -> None:
    require_onnx("onnxruntime")
    onnxruntime = import_onnxruntime()

    # The Azure provider calls remote endpoints instead of computing locally.
    available = [name for name in onnxruntime.get_available_providers() if not name.startswith("Azure")]
    if provider not in available:
        raise HardwareUnavailableError(f"this ONNX Runtime has no {provider}, only {', '.join(available)}")


def _read_cpu_name() -> str:
    """Return the CPU's name. Add its family and model if the name is generic, as "AMD EPYC" is on virtual machines."""
    if platform.system() == "Darwin":  # where `platform.processor` is only "arm" or "i386"
        return subprocess.check_output(["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    info = CPU_INFO_FILE.read_text() if CPU_INFO_FILE.exists() else ""
    # An Arm kernel gives no model name, or only the architecture's. Implementer and part identify each core design.
    arm_cores = Counter(re.findall(r"^CPU implementer\s*: (\w+).*?^CPU part\s*: (\w+)", info, re.MULTILINE | re.DOTALL))
    if arm_cores:
        designs = [f"{count} x implementer {ids[0]} part {ids[1]}" for ids, count in sorted(arm_cores.items())]
        return f"{platform.machine()} ({', '.join(designs)})"
    fields = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*\S)", info, re.MULTILINE))
    name = fields.get("model name") or platform.processor() or platform.machine()
    if len(fields) == 3 and not re.search(r"\d", name.partition("@")[0]):
        return f"{name} (family {fields['cpu family']} model {fields['model']})"
    return name


def _detect_processor(device: str, profile_name: str) -> tuple[str, bool, str]:
    """Return the processor's name, whether it supports bfloat16 natively, and a GPU's UUID."""
    if device == "cpu":
        return _read_cpu_name(), torch.cpu._is_avx512_bf16_supported(), ""
    if device == "mps" and torch.backends.mps.is_available():
        return getattr(torch.backends.mps, "get_name", lambda: "Apple GPU")(), False, ""
    index = int(device.partition(":")[2] or 0)
    if device == "mps" or not torch.cuda.is_available() or index >= torch.cuda.device_count():
        raise HardwareUnavailableError(
            f"the hardware {profile_name!r} needs a GPU ({device}) that torch does not find; try --hardware cpu"
        )
    properties = torch.cuda.get_device_properties(index)
    return properties.name, properties.major >= 8, str(properties.uuid)
