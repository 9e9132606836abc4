"""What every reader needs: a file's text, and errors that name the file and the line."""

import io
import re
from dataclasses import dataclass
from os import PathLike

import numpy as np

from islands.core.errors import InputError

FilePath = str | PathLike[str]

MAX_CHARACTERS = 128_000_000
MAX_POINTS = 1_000_000
MAX_LINES = 1_100_000
LARGEST_NUMBER = 1e15  # Whole numbers up to here are exact in a float.
BOM = "\ufeff"

_GAP = re.compile(r"\s+", re.ASCII)


@dataclass(frozen=True)
class Text:
    """A file's content, from which its exact bytes can be written again."""

    path: FilePath
    content: str
    bom: str = ""

    def lines(self) -> list[str]:
        """The lines, each with its own ending."""
        if self.line_at(len(self.content)) > MAX_LINES:
            raise self.error(f"has too many lines; the limit is {MAX_LINES:,}")
        return io.StringIO(self.content, newline="").readlines()

    def encoded(self) -> bytes:
        return (self.bom + self.content).encode("utf-8", "surrogateescape")

    def error(self, cause: str, line: int | None = None) -> InputError:
        return InputError(f"{self.path}{f', line {line}' if line else ''}: {cause}")

    def line_at(self, offset: int) -> int:
        before = self.content[:offset]
        return 1 + before.count("\n") + before.count("\r") - before.count("\r\n")

    def numbers(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """The numbers in a part of the text, however they are spread over its lines."""
        part = self.content[start:stop]
        values = _parsed(part)
        if values is not None:
            return values
        # Halve the part until the first bad word is alone, so that errors are as quick as reads.
        while gap := _GAP.search(part, len(part) // 2) or _GAP.search(part):
            if _parsed(part[: gap.start()]) is None:
                part = part[: gap.start()]
            else:
                start, part = start + gap.end(), part[gap.end() :]
        raise self.error(not_a_number(part), self.line_at(start))


def _parsed(part: str) -> np.ndarray | None:
    """The numbers in a text, or None if it holds anything else."""
    if not part.strip(" \t\r\n\f\v"):
        return np.empty(0)
    try:
        values = np.fromstring(part, sep=" ")
    except ValueError:
        return None
    return values if (np.abs(values) <= LARGEST_NUMBER).all() else None


def read_text(path: FilePath) -> Text:
    try:
        # Bytes that are not UTF-8 can only be in labels and comments, and pass through unchanged.
        with open(path, encoding="utf-8", errors="surrogateescape", newline="") as file:
            content = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    text = Text(path, content.removeprefix(BOM), BOM if content.startswith(BOM) else "")
    if len(content) > MAX_CHARACTERS:
        raise text.error(f"is too large; the limit is {MAX_CHARACTERS // 10**6} MB")
    if "\0" in content:
        raise text.error("is not plain text (UTF-16, a workbook or an archive?); save it as UTF-8")
    if not text.content.strip():
        raise text.error("is empty")
    return text


def split_ending(line: str) -> tuple[str, str]:
    body = line.rstrip("\r\n")
    return body, line[len(body) :]


def quote(excerpt: str) -> str:
    """A piece of a file, made short and safe for a terminal."""
    excerpt = excerpt.strip(" \t\r\n")
    return repr(excerpt if len(excerpt) <= 40 else excerpt[:37] + "...")


def not_a_number(word: str) -> str:
    if not word.strip():
        return "a number is missing"
    try:
        too_large = abs(float(word)) > LARGEST_NUMBER
    except ValueError:
        too_large = False
    limits = f" between -{LARGEST_NUMBER:g} and {LARGEST_NUMBER:g}"
    return f"{quote(word)} is not a number{limits * too_large}"


def whole_if_possible(values: np.ndarray) -> np.ndarray:
    """Integer data stays integer, so that costs computed from it are exact."""
    return values.astype(np.int64) if (values == np.rint(values)).all() else values
