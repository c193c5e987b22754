"""Finds, identifies, converts and places the models that engines run on CTranslate2."""

import fcntl
import hashlib
import inspect
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from logging import CRITICAL, getLogger
from pathlib import Path
from typing import TypeVar

from tidemill import SetupError, TidemillError
from tidemill.engines import Options
from tidemill_common.blobs.folder import sync_path

Loaded = TypeVar("Loaded")

HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
# Nothing else is looked for on disk, where it could name a folder that jobs may not read.
_FOLDER_PREFIXES = ("/", "~", ".")
PASSING_STATUSES = (408, 425, 429)


@dataclass(frozen=True)
class Device:
    """The values for CTranslate2's `device` and `compute_type`."""

    name: str
    compute_type: str


CPU = Device("cpu", "int8")
GPU = Device("cuda", "auto")
CUBLAS_ADVICE = (
    "Install nvidia-cublas-cu12 with pip, and add its folder nvidia/cublas/lib to LD_LIBRARY_PATH."
)


def on_best_device(load: Callable[[Device], Loaded], try_out: Callable[[Loaded], object]) -> Loaded:
    """Loads on the GPU if there is one and `try_out`, a small computation, works there; else on the CPU."""
    import ctranslate2

    if ctranslate2.get_cuda_device_count():
        # A missing CUDA library or a lack of memory shows only at the first computation.
        try:
            return _tried(load(GPU), try_out)
        except (RuntimeError, ValueError) as error:
            cause = str(error)
        # Loaded first: a model that fails here too is damaged, and the GPU is not to blame.
        model = load(CPU)
        advice = f" {CUBLAS_ADVICE}" if "libcublas" in cause else ""
        getLogger(__name__).warning(
            "The GPU cannot be used, so the model runs on the CPU: %s.%s", cause, advice
        )
        return model
    return load(CPU)


def _tried(model: Loaded, try_out: Callable[[Loaded], object]) -> Loaded:
    try_out(model)
    return model


def cores() -> int:
    """How many cores this process may keep busy, within its affinity and its container's quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(allowed, -(-quota // period))
    return allowed


def model_as_path(options: Options) -> list[str]:
    """The `path_options` of an engine whose `model` may be a folder."""
    return ["model"] if options["model"].startswith(_FOLDER_PREFIXES) else []


def locate(model: str, files: Sequence[str]) -> Path:
    """The folder of `model`, a path or a hub id. Fetches those `files` (names or globs) that the hub has."""
    folder = Path(os.path.expanduser(model))
    if model.startswith(_FOLDER_PREFIXES) and folder.is_dir():
        return folder.absolute()
    if not HUB_ID.fullmatch(model):
        raise SetupError(f"The model {model!r} is neither a folder nor a hub id such as owner/name.")
    # The hub's cache cannot tell a whole download from an interrupted one without asking the hub.
    receipt = _cache("downloads") / _hash([model, sorted(files)])
    if receipt.exists():
        paths = [Path(path) for path in json.loads(receipt.read_text())]
        if all(path.exists() for path in paths):
            return paths[0]
    return _download(model, files, receipt)


def _download(model: str, files: Sequence[str], receipt: Path) -> Path:
    import huggingface_hub as hub
    from huggingface_hub.utils import logging
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    logging.set_verbosity(CRITICAL)
    try:
        offered = [file.rfilename for file in hub.model_info(model).siblings or ()]
        names = [name for name in offered if any(fnmatchcase(name, wanted) for wanted in files)]
        if not names:
            raise SetupError(f"The model {model} has none of the files needed: {', '.join(files)}.")
        folder = Path(hub.snapshot_download(model, allow_patterns=names))
    except SetupError:
        raise
    except Exception as error:
        with suppress(OSError, ValueError):
            return Path(hub.snapshot_download(model, allow_patterns=list(files), local_files_only=True))
        raise _download_failure(model, error) from error
    _write(receipt, json.dumps([str(folder), *(str(folder / name) for name in names)]))
    return folder


def _download_failure(model: str, error: BaseException) -> TidemillError:
    from huggingface_hub import errors

    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, errors.OfflineModeIsEnabled):
            return SetupError(f"The model {model} is not downloaded yet, and HF_HUB_OFFLINE forbids it.")
        if isinstance(cause, errors.HFValidationError):
            return SetupError(f"The model {model!r} is neither a folder nor a valid hub id.")
        if isinstance(cause, errors.HfHubHTTPError):
            status = cause.response.status_code
            if status >= 500 or status in PASSING_STATUSES:
                return TidemillError(f"The hub answered {status} for the model {model}.")
            return SetupError(
                f"The model {model} is not a folder here, and the hub answered {status} for it. "
                "Check the name; a private or gated model needs HF_TOKEN."
            )
        cause = cause.__cause__
    if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError | TimeoutError):
        return SetupError(f"Cannot save the model {model}: {error}. Make room, or set HF_HOME.")
    return TidemillError(
        f"Cannot download the model {model}: the hub is out of reach ({type(error).__name__})."
    )


def digest(folder: Path) -> str:
    """Identifies a model by the content of its files, each read once for as long as it stays unchanged."""
    paths = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    return _hash([(path.name, _file_digest(path)) for path in paths])


def _file_digest(path: Path) -> str:
    stat = path.stat()
    note = _cache("digests") / _hash([str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns])
    if not note.exists():
        with path.open("rb") as file:
            _write(note, hashlib.file_digest(file, "sha256").hexdigest())
    return note.read_text()


def converted(folder: Path, convert: Callable[[Path, Path], None]) -> Path:
    """The model in CTranslate2's format. `convert(folder, empty_target)`, a plain function, runs once."""
    if (folder / "model.bin").exists():
        return folder
    # With the converter's code in the name, a mended converter never meets its old output.
    code = _file_digest(Path(inspect.getfile(convert)))
    target = _cache("converted") / _hash([digest(folder), convert.__qualname__, code])[:32]
    if target.exists():
        return target
    with _locked(target.with_suffix(".lock")):
        if not target.exists():
            partial = target.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            convert(folder, partial)
            for path in partial.iterdir():
                sync_path(path)
            partial.rename(target)
    return target


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _cache(subject: str) -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tidemill" / subject
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"Cannot keep models in {folder}: {error.strerror}. Set XDG_CACHE_HOME.") from error
    return folder


def _write(path: Path, text: str) -> None:
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        file.write(text)
    sync_path(Path(file.name))
    os.replace(file.name, path)


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
