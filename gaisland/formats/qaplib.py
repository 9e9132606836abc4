"""QAPLIB `.dat` files: the size n, then two n x n matrices."""

import re
from dataclasses import replace

import numpy as np

from gaisland.formats.text import FilePath, read_text, whole_if_possible

# A comment, or a line without digits, such as the name of a matrix.
_REMARK = re.compile(r"([\r\n])(?:[ \t]*+#[^\r\n]*+|[^0-9\r\n]++(?![0-9]))")
_SPACED = re.compile(r"[0-9][ \t]++[-+.0-9]")


def read_qaplib(path: FilePath) -> tuple[np.ndarray, np.ndarray]:
    """The flow and distance matrices as written: int64, or float64 if any entry is fractional.

    Permutation p costs the sum over all i, j of `flow[i, j] * distance[p[i], p[j]]`.
    """
    text = read_text(path)
    content = _REMARK.sub(r"\1", "\n" + text.content)[1:].replace(";", " ")
    if not _SPACED.search(content):  # Beside spaces, a comma could be a decimal mark.
        content = content.replace(",", " ")
    text = replace(text, content=content)
    values = text.numbers()
    if not len(values):
        raise text.error("has no numbers")
    start = len(content) - len(content.lstrip())
    first_line, *_ = content[start : start + 200].splitlines()
    size = int(values[0])
    if size != values[0] or size < 1:
        raise text.error(
            f"the first number is the size, so it cannot be {values[0]:g}; put the number of"
            " facilities on a line above the two matrices",
            text.line_at(start),
        )
    # Some collections put the best known cost beside the size.
    heading = 2 if len(first_line.split()) == 2 else 1
    found, needed = len(values) - heading, 2 * size * size
    if found != needed:
        raise text.error(
            f"{'is truncated' if found < needed else 'has too many numbers'}: two {size} x {size}"
            f" matrices need {needed:,} numbers, and it has {found:,}",
            text.line_at(len(text.content.rstrip())),
        )
    flow, distance = whole_if_possible(values[heading:]).reshape(2, size, size)
    return flow, distance
