"""What a machine would do with a drill file, and which of its holes may change places."""

from dataclasses import dataclass
from typing import NamedTuple

from gaisland.formats.excellon import syntax
from gaisland.formats.excellon.numbers import NumberFormat, number_format
from gaisland.formats.excellon.syntax import Command, Word
from gaisland.formats.text import MAX_POINTS, Text, quote

Position = tuple[int, int]  # One unit is `numbers.ONE`.


class Move(NamedTuple):
    """The machine travels to `start`, then drills there or cuts its way to `end`."""

    line: int
    drill: str
    kind: str  # It is hole, slot, cut or travel.
    start: Position
    end: Position
    stretch: int  # The moves of one stretch may be done in any order.
    plain: bool  # Its line holds nothing but holes, so it may be written anew.
    #: This is `end` as the file spells it, or None where it was computed.
    spelled: tuple[str | None, str | None]
    relative: bool  # Its line would mean something else after another move.
    incremental: bool


@dataclass(frozen=True)
class Board:
    text: Text
    numbers: NumberFormat
    moves: list[Move]
    diameters: dict[str, str]

    def read_back(self, text: Text) -> "Board":
        """Another file, read with this one's number format."""
        return _Machine(text, self.numbers).follow(syntax.parse_program(text).commands)


def parse_board(text: Text, zeros: str | None = None, digits: str | None = None) -> Board:
    program = syntax.parse_program(text)
    return _Machine(text, number_format(text, program, zeros, digits)).follow(program.commands)


class _Machine:
    """Follows the commands. Any line that is not a plain hole ends a stretch, and stays put."""

    def __init__(self, text: Text, numbers: NumberFormat) -> None:
        self.text, self.numbers = text, numbers
        self.moves: list[Move] = []
        self.diameters: dict[str, str] = {}
        self.tool: str | None = None
        self.stops = self.stretch = 0
        self.mode = "hole"
        self.plunged = self.incremental = self.ended = False
        self.position = [0, 0]
        self.spelled: list[str | None] = [None, None]
        self.known = [False, False]  # Until the file gives an axis, it is wherever it was left.

    def follow(self, commands: list[Command]) -> Board:
        for command in commands:
            letters = "".join(letter for letter, _ in command.words)
            if self.ended and ("X" in letters or "Y" in letters):
                raise self.text.error("coordinates follow the end of the program", command.line)
            if "R" in letters:
                self.repeat(command, letters)
            elif letters in ("XY", "X", "Y", "YX") and self.drilling():
                self.hole(command.line, command.words, self.incremental)
            else:
                self.other(command, letters)
        last = next((command for command in reversed(commands) if command.words), None)
        if not self.ended and not (last and "M0" in last.codes):
            raise self.text.error(
                "has no M30 at its end, so it may be truncated; if it is whole, add that line",
                commands[-1].line if commands else None,
            )
        return Board(self.text, self.numbers, self.moves, self.diameters)

    def drilling(self) -> bool:
        return self.mode == "hole" and not self.plunged

    def hole(self, line: int, words: list[Word], by_step: bool) -> None:
        self.go(words, by_step)
        relative = by_step or len(words) < 2
        if self.incremental or all(self.known):
            self.record(line, "hole", self.here(), plain=True, relative=relative)
        else:
            self.fixed(line, "hole", self.here(), relative=True)

    def repeat(self, command: Command, letters: str) -> None:
        (_, count), *step = command.words
        follows_hole = self.moves and self.moves[-1].kind == "hole" and self.drilling()
        counted = count.isdigit() and int(count) > 0
        if letters not in ("RX", "RY", "RXY", "RYX") or not counted or not follows_hole:
            cause = "only a repeat of a hole by a step, such as R3X0.1, can be reordered safely"
            raise self.text.error(cause, command.line)
        self.check_room(int(count), command.line)
        for _ in range(int(count)):
            self.hole(command.line, step, by_step=True)

    def other(self, command: Command, letters: str) -> None:
        line, words, codes = command
        self.stretch += 1
        self.check_letters(command, letters)
        self.set_modes(command)
        if codes & syntax.PLUNGES:
            self.keep_last_move_last()
        if "G93" in codes:
            if self.moves:
                raise self.text.error("G93 moves the origin after the first hole", line)
            return
        if "X" not in letters and "Y" not in letters:
            if codes & (syntax.CUT_MODES | syntax.SLOTS):
                self.keep_last_move_last()
            return

        slot = letters.rindex("G") if codes & syntax.SLOTS else len(words)
        origin = self.here()
        first = [word for word in words[:slot] if word[0] in "XY"]
        relative = self.incremental or len(first) < 2
        self.go(first, self.incremental)
        start = self.here()
        if codes & syntax.SLOTS:
            self.go([word for word in words[slot:] if word[0] in "XY"], self.incremental)
            self.fixed(line, "slot", start, relative)
        elif self.plunged or self.mode == "cut":
            self.fixed(line, "cut", origin, relative=True)
        else:
            parks = codes & (syntax.STOPS | syntax.ENDS)
            self.fixed(line, "travel" if parks else self.mode, start, relative)

    def check_letters(self, command: Command, letters: str) -> None:
        most = 2 if command.codes & syntax.SLOTS else 1
        moves = "X" in letters or "Y" in letters
        if (
            max(letters.count("X"), letters.count("Y")) > most
            or (moves and "M2" in command.codes)  # With an offset, M02 repeats a pattern.
            or (("T" not in letters or moves) and letters.strip("ABCFGHIJMSTXYZ"))
            or any(letter == "T" and not number.isdigit() for letter, number in command.words)
        ):
            words = "".join(map("".join, command.words))
            raise self.text.error(f"{quote(words)} cannot be reordered safely", command.line)

    def set_modes(self, command: Command) -> None:
        codes, values = command.codes, dict(command.words)
        if "T" in values:
            self.tool = f"T{int(values['T'])}"
            if "C" in values:
                self.diameters.setdefault(self.tool, values["C"])
        for modes, mode in (
            (syntax.DRILL_MODES, "hole"),
            (syntax.TRAVEL_MODES, "travel"),
            (syntax.CUT_MODES, "cut"),
        ):
            if codes & modes:
                self.mode = mode
        if codes & (syntax.PLUNGES | syntax.LIFTS):
            self.plunged = bool(codes & syntax.PLUNGES)
        if codes & {"G90", "G91"}:
            self.incremental = "G91" in codes
        self.stops += bool(self.moves and codes & syntax.STOPS)
        self.ended |= bool(codes & syntax.ENDS)

    def go(self, words: list[Word], by_step: bool) -> None:
        for letter, number in words:
            axis, value = "XY".index(letter), self.numbers.value(number)
            if not by_step:
                self.position[axis], self.spelled[axis], self.known[axis] = value, number, True
            elif value:
                self.position[axis] += value
                self.spelled[axis] = None

    def here(self) -> Position:
        return self.position[0], self.position[1]

    def fixed(self, line: int, kind: str, start: Position, relative: bool) -> None:
        if relative:
            self.keep_last_move_last()
        self.stretch += 1
        self.record(line, kind, start, plain=False, relative=relative)
        self.stretch += 1

    def keep_last_move_last(self) -> None:
        """For a line that is kept as it is, and that starts from where the machine stands."""
        if self.moves:
            self.moves[-1] = self.moves[-1]._replace(stretch=self.stretch + 1)
            self.stretch += 2

    def record(self, line: int, kind: str, start: Position, plain: bool, relative: bool) -> None:
        self.check_room(1, line)
        # Without T codes, drills are changed by hand at each stop.
        drill = self.tool or f"drill {self.stops + 1}"
        spelled = self.spelled[0], self.spelled[1]
        details = self.stretch, plain, spelled, relative, self.incremental
        self.moves.append(Move(line, drill, kind, start, self.here(), *details))

    def check_room(self, count: int, line: int) -> None:
        if len(self.moves) + count > MAX_POINTS:
            raise self.text.error(f"has more than {MAX_POINTS:,} holes", line)
