"""A finding, and the small phrases that findings and plots share."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

LISTED = 4


class Finding(NamedTuple):
    topic: str
    fact: str
    advice: str = ""

    def __str__(self) -> str:
        return f"{self.fact}: {self.advice}." if self.advice else f"{self.fact}."


def counted(count: float, noun: str) -> str:
    return f"{int(count):,} {noun}{'s' * int(count != 1)}"


def percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    return "under 1%" if 0 < share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def listed(items: Sequence[str]) -> str:
    """Return "a, b and c", or the first few of many."""
    if len(items) > LISTED + 1:
        items = [*items[:LISTED], f"{len(items) - LISTED:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def printable(text: str) -> str:
    """Blot out what a terminal would obey, and the bytes of a file name that are not text."""
    unsafe = {c for c in set(text) - {"\n"} if unicodedata.category(c) in ("Cc", "Cs")}
    return text.translate(dict.fromkeys(map(ord, unsafe), "\N{REPLACEMENT CHARACTER}"))
