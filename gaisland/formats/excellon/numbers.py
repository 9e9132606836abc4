"""Excellon numbers, which may leave out their decimal point and their zeros at either end."""

import re
from dataclasses import dataclass

from gaisland.formats.excellon.syntax import Program
from gaisland.formats.text import Text
from islands.core.errors import InputError

# Coordinates are integers with this many decimals, so that repeats and increments add exactly.
PLACES = 20
ONE = 10**PLACES

_CUSTOMARY_DIGITS = {"inch": (2, 4), "mm": (3, 3)}
_GIVE_ZEROS = "give --zeros LZ if the file keeps leading zeros, or --zeros TZ for trailing ones"


@dataclass(frozen=True)
class NumberFormat:
    unit: str  # It is mm, inch, or "file units" where the scale is unknown.
    assumed: str | None  # These digits, such as "2.4", were assumed, if the file states none.
    #: LZ keeps leading zeros and TZ trailing ones. With None, all numbers are of one width.
    zeros: str | None
    whole: int
    decimals: int
    # How the file spells its numbers, for those that must be computed.
    point: bool
    plus: bool
    shortest: int
    longest: int

    def value(self, number: str) -> int:
        digits = number.lstrip("+-")
        if "." in digits:
            decimals = len(digits.partition(".")[2])
        else:
            decimals = len(digits) - self.whole if self.zeros == "LZ" else self.decimals
        return int(number.replace(".", "")) * 10 ** (PLACES - decimals)

    def spelling(self, value: int) -> str:
        """A number in the file's own style. Raises OverflowError if it has no safe spelling."""
        sign = "-" if value < 0 else "+" if self.plus else ""
        if self.point:
            whole, fraction = divmod(abs(value), ONE)
            return f"{sign}{whole}.{str(fraction).zfill(PLACES).rstrip('0') or '0'}"
        if self.zeros == "LZ":
            width = max(self.longest, self.whole)
            digits = str(abs(value) // 10 ** (PLACES - width + self.whole)).zfill(width)
            if len(digits) > width:
                raise OverflowError(f"more than the format's {self.whole} whole digits")
            return sign + (digits if self.shortest == self.longest else digits.rstrip("0") or "0")
        digits = str(abs(value) // 10 ** (PLACES - self.decimals))
        if self.zeros is None and len(digits) > self.longest:
            raise OverflowError(f"more digits than the file's other numbers; {_GIVE_ZEROS}")
        return sign + (digits.zfill(self.longest) if self.shortest == self.longest else digits)


def number_format(
    text: Text, program: Program, zeros: str | None = None, digits: str | None = None
) -> NumberFormat:
    """The format from the user's options, else the file's statements, else its digits."""
    if zeros is not None and zeros.upper() not in ("LZ", "TZ"):
        raise InputError(f"zeros must be LZ or TZ, not {zeros!r}")
    kept = zeros.upper() if zeros else program.zeros
    split = program.digits if digits is None else _parse_digits(digits)
    numbers = [number for number in program.coordinates if number.strip("+-.0")]
    point = any("." in number for number in numbers)
    bare = {n.lstrip("+-"): program.coordinates[n] for n in numbers if "." not in n}
    widths = {len(number) for number in bare} or {1}

    if split is None and program.decimal:
        split = (1, 0)
    if split is None and point and bare:
        raise text.error(
            "numbers with and without a decimal point are mixed, and no format is stated; give"
            " --digits, such as 3.3 or 2.4, or 3.0 if those without one are whole units",
            min(bare.values()),
        )
    if split and split[1] == 0:
        kept = "TZ"
    if kept is None and bare and (len(widths) > 1 or (split and widths != {sum(split)})):
        kept = _zeros_shown([number for number in numbers if "." not in number])
        if kept is None and (len(widths) > 1 or point):
            short = min(bare, key=len)
            cause = f"the digits {short} could lack leading or trailing zeros; {_GIVE_ZEROS}"
            raise text.error(cause, bare[short])

    unit, assumed = program.unit, None
    if bare and (split is None or (kept is None and widths != {sum(split)})):
        # One scale for all numbers gives one order, so a guess affects only the figures reported.
        if unit and max(widths) <= sum(split or _CUSTOMARY_DIGITS[unit]):
            split = split or _CUSTOMARY_DIGITS[unit]
            assumed = f"{split[0]}.{split[1]}"
        else:
            unit, split = None, None
    whole, decimals = split or (max(widths), 0)
    return NumberFormat(
        unit=unit or "file units",
        assumed=assumed,
        zeros=kept,
        whole=whole,
        decimals=decimals,
        point=point,
        plus=any(number[0] == "+" for number in numbers),
        shortest=min(widths),
        longest=max(widths),
    )


def _parse_digits(digits: str) -> tuple[int, int]:
    if not (match := re.fullmatch("([0-9])[.:]([0-9])", str(digits))):
        raise InputError(f"digits must be whole.decimal counts, such as 2.4, not {digits!r}")
    return int(match[1]), int(match[2])


def _zeros_shown(numbers: list[str]) -> str | None:
    """A file that writes zeros at one end only must be dropping them at the other."""
    leading = any(number.lstrip("+-")[0] == "0" for number in numbers)
    trailing = any(number[-1] == "0" for number in numbers)
    # Some programs pad to a width that includes the minus sign, and drop nothing.
    padded = len(set(map(len, numbers))) == 1 and len({n[0] == "-" for n in numbers}) == 2
    if leading == trailing or (leading and padded):
        return None
    return "LZ" if leading else "TZ"
