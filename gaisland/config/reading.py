"""Configs as YAML 1.2 files, as `--set` arguments and as keywords."""

import io
import re
import reprlib
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, SequenceNode
from ruamel.yaml.constructor import DuplicateKeyError

from islands.core.errors import InputError

MAX_BYTES = 200_000
MAX_VALUES = 100_000  # Aliases can make a small file stand for far more.
MAX_DEPTH = 8
_NAMES = {"type", "executor", "topology", "crossover", "mutation", "survival"}
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_BACKSLASHES = "; write a path with / or in single quotes"
#: Words in the parser's complaint, and the likely fix.
_HINTS = {
    "\\t": "; indent with spaces",
    "character #x": "; save it as UTF-8",
    "escape": _BACKSLASHES,
    "expected ':'": "; a key needs a colon and a plain space after it",
}


def read_config(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"is over {MAX_BYTES:,} bytes, too large for a config")
    return parse_config(content)


def parse_config(content: bytes) -> dict[str, Any]:
    config = _parse(content)
    if not isinstance(config, dict):
        raise InputError("should hold keys and values, such as problem: {type: queens, size: 8}")
    return tidy(config)


def parse_assignment(text: str) -> dict[str, Any]:
    """Turn `a.b=1` into `{"a": {"b": 1}}`."""
    key, equals, value = text.partition("=")
    if not equals or not key:
        raise InputError(f"--set {text}: should be KEY=VALUE, such as stop.seconds=10")
    try:
        nested = _parse(value)
    except InputError as error:
        raise InputError(f"--set {key}: {error}") from None
    for part in reversed(key.split(".")):
        nested = {part.strip(): nested}
    return tidy(nested)


def to_yaml(config: dict[str, Any]) -> bytes:
    yaml, stream = YAML(typ="safe", pure=True), io.BytesIO()
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(config, stream)
    return stream.getvalue()


def flattened(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return a config with the dotted keys that `--set` takes."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        nested = isinstance(value, Mapping)
        flat |= flattened(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return flat


def tidy(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy with keys and names in lower case. Refuse what no config could need."""
    return _tidy(config, "", iter(range(MAX_VALUES)))


def _tidy(value: Any, path: str, allowance: Iterator[int], depth: int = 0) -> Any:
    if depth > MAX_DEPTH or next(allowance, None) is None:
        raise InputError(f"{path}: is nested too deeply or holds too many values")
    if isinstance(value, list):
        return [_tidy(item, path, allowance, depth + 1) for item in value]
    if isinstance(value, int) and value.bit_length() > 10_000:
        raise InputError(f"{path}: is too large a number")
    if isinstance(value, str) and _UNPRINTABLE.search(value.rstrip("\n")):
        raise InputError(f"{path}: {reprlib.repr(value)} holds a control character{_BACKSLASHES}")
    if not isinstance(value, Mapping):
        named = isinstance(value, str) and path.rpartition(".")[2] in _NAMES
        return value.lower().replace("-", "_").replace(" ", "_") if named else value
    tidied = {}
    for key, item in value.items():
        name = _UNPRINTABLE.sub("?", str(key)).lower().replace("-", "_")
        inner = f"{path}.{name}".lstrip(".")
        if name in tidied:
            raise InputError(f"{inner}: is given twice; keep one")
        if ":" in name:
            raise InputError(f"{inner}: needs a space after the colon")
        tidied[name] = _tidy(item, inner, allowance, depth + 1)
    return tidied


def _parse(content: bytes | str) -> Any:
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = 4 * MAX_DEPTH
    try:
        with warnings.catch_warnings(action="ignore"):
            document = yaml.compose(content)
            if document is None:
                return None
            _check_expanded_size(document)
            return yaml.constructor.construct_document(document)
    except DuplicateKeyError as error:
        key = str(error.problem).split('"')[1]
        raise InputError(
            f"line {error.problem_mark.line + 1}: {key}: is given twice; keep one"
        ) from None
    except Exception as error:  # Besides its own errors, the parser lets Python's through.
        mark = getattr(error, "problem_mark", None)
        cause = " ".join(str(getattr(error, "problem", None) or error).split())[:200]
        hint = next((fix for words, fix in _HINTS.items() if words in cause), "")
        where = f"line {mark.line + 1}: " if mark else ""
        raise InputError(f"{where}not valid YAML: {cause}{hint}") from None


def _check_expanded_size(document: Node) -> None:
    """Count before building, since merging aliases (`<<`) copies them."""
    nodes = [document]
    for node in nodes:
        if isinstance(node, MappingNode):
            nodes += [part for pair in node.value for part in pair]
        elif isinstance(node, SequenceNode):
            nodes += node.value
        if len(nodes) > 2 * MAX_VALUES:
            raise ValueError("its aliases stand for too many values")
