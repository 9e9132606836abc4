"""Excellon files, judged by a small machine of the tests' own."""

import contextlib
import re
from collections import Counter
from decimal import Decimal
from itertools import groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gaisland.formats.excellon import parse_board, reordered
from gaisland.formats.excellon.numbers import ONE
from gaisland.formats.text import Text
from islands.core.errors import InputError, RunError


def board(lines, **options):
    return parse_board(Text("b.drl", lines.replace("|", "\n") + "\n"), **options)


def holes(lines, **options):
    return [(m.end[0] / ONE, m.end[1] / ONE) for m in board(lines, **options).moves]


def within_stretches(parsed, arrange):
    runs = groupby(range(len(parsed.moves)), lambda index: parsed.moves[index].stretch)
    return [index for _, run in runs for index in arrange(list(run))]


def backwards(lines):
    parsed = board(lines)
    result = reordered(parsed, within_stretches(parsed, reversed))
    return result.text.content.removesuffix("\n").replace("\n", "|")


@pytest.mark.parametrize(
    ("lines", "unit", "assumed"),
    [
        ("M48|METRIC|T1C.8|%|T1|X1.5Y-20.|X0Y.25|M30", "mm", None),
        ("M48|;FILE_FORMAT=4:4|METRIC,LZ|%|T1|X00015Y-002|X0Y000025|M30", "mm", None),
        ("M48|METRIC,TZ,000.000|%|T1|X1500Y-20000|X0Y250|M30", "mm", None),
        ("%|M48|M72|T01C0.024|%|T01|X15000Y-200000|X0Y2500|M30", "inch", "2.4"),
        ("M48|INCH|%|T1|X015Y-2|X0Y0025|T0|M30|%", "inch", "2.4"),
        ("M48|INCH|%|T1|X+015000Y-200000|X+000000Y+002500|M30", "inch", "2.4"),
        ("%|T1C.015F0S0|X1.5Y-20.0|X0.0Y0.25|M00", "file units", None),
        ("m48|metric|vendor note|t1c0.8|t1| x1.5 y-20.0 ||y0.25x0|m30|\x1a", "mm", None),
        ("M48|METRIC|ICI,ON|%|G93X0Y0|T1|X1.5Y-20.|X-1.5Y20.25|M30", "mm", None),
        (";FORMAT={-:-/ absolute / metric / decimal}|M71|X1.5Y-20|X0Y0.25|M30", "mm", None),
    ],
)
def test_habits_of_cad_tools(lines, unit, assumed):
    assert holes(lines) == [(1.5, -20), (0, 0.25)]
    assert (board(lines).numbers.unit, board(lines).numbers.assumed) == (unit, assumed)


@pytest.mark.parametrize(
    ("lines", "option", "settled", "expected"),
    [
        ("INCH|X15Y125|M30", "--zeros", {"zeros": "LZ"}, (15, 12.5)),
        ("INCH|X015Y1250|M30", "--zeros", {"zeros": "tz"}, (0.0015, 0.125)),
        ("METRIC|X15Y1.25|M30", "--digits", {"digits": "3.0"}, (15, 1.25)),
        ("METRIC,TZ|X15Y1.25|M30", "--digits", {"digits": "3.3"}, (0.015, 1.25)),
    ],
)
def test_ambiguous_digits_name_the_option_that_settles_them(lines, option, settled, expected):
    with pytest.raises(InputError, match=f"b.drl, line 2: .*{option}"):
        board(lines)
    assert holes(lines, **settled) == [expected]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        # An omitted coordinate is filled in as it was spelled.
        ("INCH,LZ|X010Y02|X03|Y+04|M30", "INCH,LZ|X03Y+04|X03Y02|X010Y02|M30"),
        # Repeats become holes, in the file's style.
        ("X0100Y0200|R2X-0075|M30", "X-0050Y0200|X0025Y0200|X0100Y0200|M30"),
        ("INCH,LZ|X01Y02|R1Y005|M30", "INCH,LZ|X01Y025|X01Y02|M30"),
        ("X0.1Y1.|R2X0.1;row|M30", "X0.3Y1.|X0.2Y1.;row|X0.1Y1.|M30"),
        ("G91|X1.Y1.|X2.|T2|Y1.|M30", "G91|X3.0Y1.0|X-2.0Y0.0|T2|X2.0Y1.0|M30"),
        # Holes cross no comment, feed, stop or selection, even of the same drill.
        *(
            (f"T1|X1Y1|X2Y2|{line}|X3Y3|X4Y4|M30", f"T1|X2Y2|X1Y1|{line}|X4Y4|X3Y3|M30")
            for line in ("; plated", "F20", "M00", "T1", "X5Y5G85X6", "X5Y5F9", "G04X1500")
        ),
        ("X1Y1 ;a||X2Y2|M30", "X2Y2||X1Y1 ;a|M30"),
        # A slot or cut that starts from the last hole keeps that hole last.
        *(
            (f"X1Y1|X2Y2|X3Y3|{cut}|M30", f"X2Y2|X1Y1|X3Y3|{cut}|M30")
            for cut in ("X4G85X5", "G00Y7|M15|G01X8|M16", "M15|G01X8Y8|M16", "G91|X1Y1G85X1")
        ),
        ("G00X1Y1|M15|G01|X2Y2|X3Y3|M16|M30",) * 2,
        ("Y2|Y1|X3|X4|M30", "Y2|Y1|X4Y1|X3Y1|M30"),
    ],
)
def test_only_the_order_changes(before, after):
    assert backwards(before) == after


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("T1|M25|X1Y1|M01|M02X5Y0|M08|M30", "line 2: M25"),
        ("T1|X1Y1|M02X5Y0|M30", "line 3: "),
        ("T1|M97,TEXT|X1Y1|M30", "line 2: "),
        ("T1|G82|X1Y1|M30", "line 2: G82"),
        ("G92X5Y5|X1Y1|M30", "line 1: G92"),
        ("X1Y1|G92|X2Y2|M30", "line 2: G92"),
        ("X1Y1|G93X5Y5|X2Y2|M30", "line 2: G93"),
        ("M71|X1Y1|M72|X2Y2|M30", "line 3: units"),
        ("X1Y1|/X2Y2|M30", "line 2: "),
        ("X1Y1|N20X2Y2|M30", "line 2: "),
        ("X1Y1|X2Y2X3Y3|M30", "line 2: "),
        ("M48|T1|XnanY1|M30", "line 3: 'XnanY1'"),
        ("X1Y1G85X2|R2X1|M30", "line 2: only a repeat of a hole"),
        ("X1Y1|R999999999X1|M30", "line 2: has more than 1,000,000"),
        ("X1Y1|M30|X2Y2|M30", "line 3: coordinates follow the end"),
        ("M48|%|T1|X1Y1|X2", "line 5: .*truncated"),
        ("X9Y9|R1X9|M30", "line 2: .*--zeros"),
        ("X1Y1|" + "X111111" * 9999 + "!|M30", "line 2: "),
    ],
    ids=lambda value: value[:24],
)
def test_what_is_unsafe_is_refused_by_line(lines, message):
    with pytest.raises(InputError, match=f"b.drl, {message}"):
        backwards(lines)


def test_a_lone_g92_above_the_header_is_kept():
    assert backwards("G92|M48|%|T1|X1Y1|X2Y2|M30") == "G92|M48|%|T1|X2Y2|X1Y1|M30"


@pytest.mark.parametrize("order", [[2, 1, 0], [0, 0, 2]])
def test_the_comparison_catches_a_hole_lost_or_given_to_another_drill(order):
    with pytest.raises(RunError, match="more than its order"):
        reordered(board("T1|X1Y1|X2Y2|T2|X3Y3|M30"), order)


STYLES = {
    "METRIC": lambda n: str(Decimal(n) / 1000) + "." * (n % 1000 == 0),
    "METRIC,TZ,000.000": str,
    "METRIC,LZ,000.000": lambda n: "-" * (n < 0) + (f"{abs(n):06}".rstrip("0") or "0"),
    "METRIC,000.000": lambda n: f"{n:+07}",
}


def machine(content):
    """What is done to the board: the holes of each drill, and each cut from its start."""
    style, *lines = content.split()
    at, tool, step, done = {"X": 0, "Y": 0}, None, False, Counter()

    def go(words, step):
        for axis, number in re.findall(r"([XY])([-+.\d]+)", words):
            if "LZ" in style:
                number = number.ljust(6 + (number[0] == "-"), "0")
            at[axis] = at[axis] * step + Decimal(number) * (1000 if "." in number else 1)
        return at["X"], at["Y"]

    for line in lines:
        if line[0] == "T":
            tool = line
        elif line in ("G90", "G91"):
            step = line == "G91"
        elif line[0] == "R":
            done.update((tool, go(line, True)) for _ in range(int(line[1])))
        elif "G85" in line:
            done[tool, *(go(part, step) for part in line.split("G85"))] += 1
        elif line.startswith("G00"):
            go(line, step)
        elif line.startswith("G01"):
            done[tool, "cut", go("", step), go(line, step)] += 1
        elif line[0] in "XY":
            done[tool, go(line, step)] += 1
    return done


@st.composite
def programs(draw):
    style = draw(st.sampled_from(list(STYLES)))
    number = st.integers(-30, 30).map(lambda n: STYLES[style](n * 125))
    place = st.builds(str.format, st.sampled_from(["X{}Y{}", "X{}", "Y{}"]), number, number)
    shapes = ["{}"] * 6 + ["{}|R1{}", "{}|R3{}", "{}G85{}", "G00{}|M15|G01{}|M16|G05"]
    shapes += ["M15|G01{}|M16|G05", "T1", "T2", "G90", "G91", ";note", "F20"]
    lines = draw(st.lists(st.builds(str.format, st.sampled_from(shapes), place, place), min_size=4))
    return "|".join([style, "T1", *lines, "M30"])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(programs(), st.randoms(use_true_random=False))
def test_any_order_within_stretches_makes_the_same_board(lines, random):
    parsed = board(lines)
    result = reordered(parsed, within_stretches(parsed, lambda run: random.sample(run, len(run))))
    assert machine(result.text.content) == machine(parsed.text.content)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(programs(), st.data())
def test_a_damaged_file_is_reordered_or_refused_without_a_crash(lines, data):
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(lines)))
        junk = data.draw(st.text("XYRGMT0158.-+|;% \r\u00a0\u0663", max_size=3))
        lines = lines[:start] + junk + lines[start + data.draw(st.integers(0, 4)) :]
    with contextlib.suppress(InputError):
        assert sorted(holes(backwards(lines))) == sorted(holes(lines))
