"""QAPLIB `.dat` files: the size n, then two n x n matrices."""

import numpy as np

from gaisland.formats.text import FilePath, read_text, whole_if_possible


def read_qaplib(path: FilePath) -> tuple[np.ndarray, np.ndarray]:
    """The flow and distance matrices as written: int64, or float64 if any entry is fractional.

    Permutation p costs the sum over all i, j of `flow[i, j] * distance[p[i], p[j]]`.
    """
    text = read_text(path)
    values = text.numbers()
    first_line, *_ = text.content.lstrip()[:200].splitlines()
    size = int(values[0])
    if size != values[0] or size < 1:
        raise text.error(
            f"the first number is the size, so it cannot be {values[0]:g}",
            text.line_at(text.content.index(first_line)),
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
