"""From lines to commands, and what a file says about its numbers along the way."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from gaisland.formats.text import Text, quote

Word = tuple[str, str]  # A word is a letter and the number after it, as spelled.

# The G and M codes whose effect on later lines is known. Others, such as step-and-repeat patterns
# and canned text, give X and Y another meaning.
DRILL_MODES = {"G5", "G81"}
TRAVEL_MODES = {"G0", "G80"}
CUT_MODES = {"G1", "G2", "G3", "G32", "G33"}
SLOTS = {"G85", "G87"}
PLUNGES = {"M14", "M15"}
LIFTS = {"M16", "M17"}
STOPS = {"M0", "M6", "M9"}
ENDS = {"M2", "M30"}
_OTHERS = {"G4", "G7", "G40", "G41", "G42", "G90", "G91", "G93", "M71", "M72"}
_KNOWN = DRILL_MODES | TRAVEL_MODES | CUT_MODES | SLOTS | PLUNGES | LIFTS | STOPS | ENDS | _OTHERS

_NUMBER = r"([-+]?(?:[0-9]{1,12}+(?:\.[0-9]{0,20}+)?|\.[0-9]{1,20}+))"
_HOLE = re.compile(rf"X{_NUMBER}Y{_NUMBER}\r?\n")
_WORD = re.compile(rf"([A-Z])\s*+{_NUMBER}\s*+", re.ASCII)
_WORDS = re.compile(f"(?:{_WORD.pattern}){{1,16}}", re.ASCII)
_UNITS = re.compile(r"(INCH|METRIC|M7[12](?=,))((?:[ ,]++(?:[LT]Z|0{1,9}\.0{0,9}))*+),?")
_INCREMENTAL = re.compile(r"ICI[ ,]*(ON|OFF)?")
_HARMLESS = re.compile(r"(?:FMAT|VER)[ ,]*[12]|(?:ATC|DETECT|TCST)[ ,]*(?:ON|OFF)?|M47.*")
# As Altium, KiCad and Siemens write it: FILE_FORMAT=4:4, FORMAT={3:3/ ...}, Format : 2.4 / ...
_FORMAT_COMMENT = re.compile(r"\s*(?:FILE_)?FORMAT\s*[=:][\s{]*(?:([0-9])[:.]([0-9])\b|-:-)")
_GERBER = re.compile(r"%FS[LTD]?[AI]\w*+\*|%MO(?:MM|IN)\*|[XY][-+]?[0-9]++D0?[123]\*")


class Command(NamedTuple):
    line: int
    words: list[Word]
    codes: frozenset[str]  # These are its G and M codes, without leading zeros.


@dataclass
class Program:
    commands: list[Command] = field(default_factory=list)
    unit: str | None = None
    zeros: str | None = None
    digits: tuple[int, int] | None = None
    decimal: bool = False  # A comment says that numbers are plain decimals.
    #: Each spelling maps to the first line that has it.
    coordinates: dict[str, int] = field(default_factory=dict)


def is_excellon(text: Text) -> bool:
    start = r"(?:\A|[\r\n])[ \t]*(?:M48|[XY][-+.0-9]+(?:\s*[XYG][-+.0-9]+)*+[ \t]*[\r\n;])"
    return bool(re.search(start, text.content[:100_000], re.IGNORECASE))


def is_gerber(text: Text) -> bool:
    """Gerber looks much like Excellon, but ends each command with a star."""
    return bool(_GERBER.search(text.content[:100_000]))


def parse_program(text: Text) -> Program:
    program = Program()
    in_header = False
    for line, source in enumerate(text.lines(), 1):
        # Nearly every line is such a hole, so a short cut pays.
        if match := _HOLE.fullmatch(source):
            program.commands.append(Command(line, [("X", match[1]), ("Y", match[2])], frozenset()))
            program.coordinates.setdefault(match[1], line)
            program.coordinates.setdefault(match[2], line)
            in_header = False
            continue
        code, _, comment = source.upper().partition(";")
        code = code.strip().rstrip("\x1a")  # DOS ends a file with Ctrl-Z.
        stated: dict[str, object] = {}
        if comment and (match := _FORMAT_COMMENT.match(comment)):
            stated = {"digits": (int(match[1]), int(match[2]))} if match[1] else {"decimal": True}
        words: list[Word] = []
        if code in ("M48", "M95", "%"):
            in_header = code == "M48" and not program.coordinates
        elif match := _UNITS.fullmatch(code):
            stated |= _stated_with_units(*match.groups())
        elif match := _INCREMENTAL.fullmatch(code):
            words = [("G", "90" if match[1] == "OFF" else "91")]
        elif not code or _HARMLESS.fullmatch(code):
            pass
        elif _WORDS.fullmatch(code):
            words = _WORD.findall(code)
        elif not in_header or code[0] in "XY":
            raise text.error(f"{quote(source)} is not an Excellon command known to be safe", line)

        codes = frozenset(a + (b.lstrip("0") or "0") for a, b in words if a in "GM")
        # Some programs open with G92. Alone and before any hole, it can move nothing.
        if not codes <= _KNOWN and (words != [("G", "92")] or program.coordinates):
            cause = f"{min(codes - _KNOWN)} in {quote(source)} cannot be reordered safely"
            raise text.error(f"{cause}; export the file without patterns or canned cycles", line)
        if codes & {"M71", "M72"}:
            stated["unit"] = "mm" if "M71" in codes else "inch"
        for name, value in stated.items():
            if program.coordinates and getattr(program, name) != value:
                raise text.error("units or number format change after the first hole", line)
            setattr(program, name, value)
        if "G4" in codes:  # The X of a dwell is a time.
            words = [word for word in words if word[0] != "X"]
        for letter, number in words:
            if letter in "XY":
                program.coordinates.setdefault(number, line)
                in_header = False
        if source.strip():
            program.commands.append(Command(line, words, codes))
    return program


def _stated_with_units(name: str, options: str) -> dict[str, object]:
    stated: dict[str, object] = {"unit": "inch" if name in ("INCH", "M72") else "mm"}
    for option in options.replace(",", " ").split():
        if option in ("LZ", "TZ"):
            stated["zeros"] = option
        else:
            stated["digits"] = tuple(map(len, option.split(".")))
    return stated
