"""What a run folder says about its run, besides the tables."""

import contextlib
import io
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from islands.errors import InputError
from islands.problem import Problem
from migration.store import files


def check_unused(path: Path) -> None:
    if path.exists() and not (path.is_dir() and set(os.listdir(path)) <= {files.LOCK}):
        again = (
            f", or continue it with: gaisland resume {path}"
            if (path / files.MANIFEST).exists()
            else ""
        )
        raise InputError(
            f"{path} already exists and is never overwritten; choose another folder{again}"
        )


@contextlib.contextmanager
def writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror or error}") from None


def manifest_of(problem: Problem, section: dict[str, Any] | None, run: Path) -> bytes:
    from gaisland.fingerprint import fingerprint

    inputs = {}
    for key, value in (section or {}).items():
        if isinstance(value, str) and os.path.isabs(value):
            with contextlib.suppress(ValueError):  # on another Windows drive
                inputs[key] = Path(os.path.relpath(value, run.resolve())).as_posix()
    manifest = {
        "format": files.FORMAT,
        "problem": problem.name,
        "maximize": bool(problem.maximize),
        "genome": problem.genome.describe(),
        "fingerprint": fingerprint(problem),
        "inputs": inputs,  # from the run folder, for when both have moved together
    }
    return json.dumps(manifest, indent=1).encode()


def display_of(problem: Problem) -> bytes:
    stream = io.BytesIO()
    np.savez(stream, allow_pickle=False, **problem.display)
    return stream.getvalue()


def read_json(file: Path) -> dict[str, Any]:
    try:
        content = json.loads(file.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(
            f"{file} cannot be read: {getattr(error, 'strerror', None) or error}"
        ) from None
    if not isinstance(content, dict):
        raise InputError(f"{file} is damaged: it should hold a JSON object")
    return content


def read_manifest(run: Path) -> dict[str, Any]:
    if not (run / files.MANIFEST).is_file():
        raise InputError(f"{run} is not a run folder: it has no {files.MANIFEST}")
    manifest = read_json(run / files.MANIFEST)
    if type(manifest.get("format")) is not int:
        raise InputError(f"{run / files.MANIFEST} is damaged: it has no format number")
    if manifest["format"] != files.FORMAT:
        raise InputError(
            f"{run} has format {manifest.get('format')}, "
            f"and this gaisland reads format {files.FORMAT}; upgrade it"
        )
    if missing := {"problem", "maximize", "genome", "fingerprint", "inputs"} - manifest.keys():
        raise InputError(f"{run / files.MANIFEST} is damaged: it lacks {min(missing)}")
    return manifest
