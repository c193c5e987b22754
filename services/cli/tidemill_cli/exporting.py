"""Results as files: `<folder of the dataset>/<node>.json`, and `.txt`, `.srt` and `.vtt` where they apply."""

import os
from pathlib import Path
from typing import Any

from tidemill import SetupError
from tidemill_common.catalog.file_names import export_paths
from tidemill_common.catalog.formats import formats_for, render


def write_result(folder: Path, node: str, content: dict[str, Any], file: str | None = None) -> None:
    """A dataset that is not one file may have a result for each. Each also goes in a folder of its own."""
    _write(folder, node, content)
    if file is not None and (place := export_paths([(0, file, True)])[0]).name != folder.name:
        _write(folder / "files" / place, node, content)


def _write(folder: Path, node: str, content: dict[str, Any]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for extension in formats_for(content):
            # Renamed into place, so that no reader and no second export meets half a file.
            draft = folder / f".{node}.{extension}.{os.getpid()}"
            draft.write_bytes(render(content, extension))
            draft.replace(folder / f"{node}.{extension}")
    except OSError as error:
        raise SetupError(
            f"Cannot write to {folder}: {error.strerror}. The results are stored: `tidemill export` writes them."
        ) from None
