"""A blueprint serialized for other machines, with the user's own modules inside it."""

import atexit
import contextlib
import dataclasses
import dis
import io
import marshal
import pickle
import shutil
import sys
import tempfile
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, MethodType, ModuleType
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from islands.compiling import frozen
from islands.compiling.packing import map_leaves
from islands.compiling.source import (
    closure_of,
    codes_of,
    globals_of,
    is_local,
    is_local_file,
    plain,
)
from islands.core.errors import InputError
from islands.island import Blueprint


class Serialized(NamedTuple):
    code: bytes
    buffers: list[np.ndarray]  # Read-only arrays travel apart, so workers on a node share one copy.
    sources: dict[str, bytes]  # These are the user's files that are imported inside functions.


def serialize(blueprint: Blueprint, to: str = "Ray workers") -> Serialized:
    """Raise an InputError that names anything that cannot travel."""
    problem = dataclasses.replace(blueprint.problem, check=None, defaults={}, display={})
    problem.data = map_leaves(lambda x: frozen(x) if type(x) is np.ndarray else x, problem.data)
    registered = cloudpickle.list_registry_pickle_by_value()
    local = [
        module
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType
        and name == module.__name__
        and name not in registered
        and vars(module).get("__file__")
        and is_local(module)
    ]
    for module in local:
        cloudpickle.register_pickle_by_value(module)
    try:
        return _dump(dataclasses.replace(blueprint, problem=problem))
    except Exception as error:  # Pickling runs arbitrary code.
        parts = {item.name: getattr(problem, item.name) for item in dataclasses.fields(problem)}
        raise InputError(f"{_culprit(parts)} cannot be sent to {to} ({error})") from None
    finally:
        for module in local:
            cloudpickle.unregister_pickle_by_value(module)


def deserialize(serialized: Serialized) -> Blueprint:
    code, buffers, sources = serialized
    if sources:
        folder = tempfile.mkdtemp(prefix="gaisland-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        for name, source in sources.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(source)
        sys.path.append(folder)  # It comes last, so that with a shared disk the originals serve.
    return pickle.loads(code, buffers=buffers)


class _Pickler(cloudpickle.Pickler):
    sources: dict[str, bytes]

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            _collect_imports(value, self.sources)
            # The file name is kept, which cloudpickle would drop.
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def _collect_imports(code: CodeType, sources: dict[str, bytes]) -> None:
    """Add the user's files that `code` imports when it runs, and those that they import."""
    steps = (step for inner in codes_of(code) for step in dis.get_instructions(inner))
    for name in {step.argval.partition(".")[0] for step in steps if step.opname == "IMPORT_NAME"}:
        spec = PathFinder.find_spec(name) if name else None
        if not (spec and spec.origin and is_local_file(name, spec.origin)):
            continue
        top = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
        for file in top.rglob("*.py") if top.is_dir() else top.parent.glob(f"{name}.py"):
            if (key := file.relative_to(top.parent).as_posix()) not in sources:
                sources[key] = file.read_bytes()
                with contextlib.suppress(SyntaxError):
                    # It is an error only if the file is really imported.
                    _collect_imports(compile(sources[key], file, "exec"), sources)


def _dump(value: Any) -> Serialized:
    buffers: list[pickle.PickleBuffer] = []

    def in_line(buffer: pickle.PickleBuffer) -> bool:
        """What Ray shares is read-only, and a fitness may write to an array of its own."""
        if shared := buffer.raw().readonly:
            buffers.append(buffer)
        return not shared

    pickler = _Pickler(stream := io.BytesIO(), protocol=5, buffer_callback=in_line)
    pickler.sources = {}
    pickler.dump(value)
    arrays = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]
    return Serialized(stream.getvalue(), arrays, pickler.sources)


def _culprit(parts: dict[str, Any], depth: int = 0) -> str:
    for name, value in parts.items():
        try:
            _dump(value)
        except Exception:
            function = plain(value)
            if isinstance(function, MethodType) and depth <= 5:
                owner = getattr(function.__self__, "__dict__", {})
                uses = {f"self.{key}": item for key, item in owner.items()}
                inner = _culprit(uses | {"its method": function.__func__}, depth + 1)
                return f"{name} uses {inner}" + ", which" * (depth == 0)
            if depth > 5 or not hasattr(function, "__code__"):
                return f"{name} (a {type(value).__name__})"
            cells = closure_of(function)
            uses = globals_of(function) | dict(
                zip(function.__code__.co_freevars, cells, strict=True)
            )
            return f"{name} uses {_culprit(uses, depth + 1)}" + ", which" * (depth == 0)
    return "something"
