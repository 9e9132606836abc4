"""A blueprint packed for other machines, with the user's own modules inside it."""

import dataclasses
import io
import marshal
import pickle
import sys
from types import CodeType, ModuleType
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from islands.errors import InputError
from islands.island import Blueprint
from islands.jit.source import globals_of, is_local, plain


class Parcel(NamedTuple):
    code: bytes
    buffers: list[np.ndarray]  # arrays travel apart, so workers on a node share one copy


def pack(blueprint: Blueprint) -> Parcel:
    """Raise an InputError that names anything that cannot travel."""
    problem = dataclasses.replace(blueprint.problem, check=None, defaults={}, display={})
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
    except Exception as error:  # pickling runs arbitrary code
        parts = {item.name: getattr(problem, item.name) for item in dataclasses.fields(problem)}
        raise InputError(
            f"{_culprit(parts)} cannot be sent to Ray workers ({error}); "
            "create it inside the function, or use executor: threads"
        ) from None
    finally:
        for module in local:
            cloudpickle.unregister_pickle_by_value(module)


def unpack(code: bytes, buffers: list[np.ndarray]) -> Blueprint:
    return pickle.loads(code, buffers=buffers)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle drops the file name that tracebacks need
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def _dump(value: Any) -> Parcel:
    buffers: list[pickle.PickleBuffer] = []
    stream = io.BytesIO()
    _Pickler(stream, protocol=5, buffer_callback=buffers.append).dump(value)
    return Parcel(stream.getvalue(), [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers])


def _culprit(parts: dict[str, Any], depth: int = 0) -> str:
    for name, value in parts.items():
        try:
            _dump(value)
        except Exception:
            function = plain(value)
            if depth > 5 or not hasattr(function, "__code__"):
                return f"{name} (a {type(value).__name__})"
            cells = (cell.cell_contents for cell in function.__closure__ or ())
            uses = globals_of(function) | dict(
                zip(function.__code__.co_freevars, cells, strict=True)
            )
            return f"{name} uses {_culprit(uses, depth + 1)}" + ", which" * (depth == 0)
    return "something"
