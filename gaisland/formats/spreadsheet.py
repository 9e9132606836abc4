"""Users' text in a CSV file that we write. A quote in front keeps it text in a spreadsheet."""

import re

# What a spreadsheet would run as a formula, or rewrite as a number or a date: 007, 1e5 or 3-4.
_NOT_TEXT = re.compile(
    r"\s*[-=+@\uff0b\uff0d\uff1d\uff20]|[\t\r]|(?![1-9][0-9]{0,10}$|0$)[0-9.(][-+0-9.,/:eE%() ]*$"
)


def quoted(text: str) -> str:
    return "'" * bool(_NOT_TEXT.match(text)) + text


def unquoted(cell: str) -> str:
    return cell.removeprefix("'") if _NOT_TEXT.match(cell[1:]) else cell
