"""Fonts for users' names, which may be in any script."""

import functools

import matplotlib as mpl
from matplotlib import font_manager, ft2font


def fonts_for(text: str) -> list[str]:
    """Return the usual font, and after it installed ones with the letters that it lacks."""
    families = list(mpl.rcParams["font.family"])
    if text.isascii():
        return families
    usual = font_manager.findfont(font_manager.FontProperties())
    missing = {ord(letter) for letter in text if letter != "\n"} - _letters_of(usual)
    regular = (
        f for f in font_manager.fontManager.ttflist if f.style == "normal" and f.weight == 400
    )
    for font in sorted(regular, key=lambda font: ("Sans" not in font.name, font.name)):
        if missing and "Last Resort" not in font.name and missing & _letters_of(font.fname):
            families.append(font.name)
            missing -= _letters_of(font.fname)
    return families


@functools.lru_cache(4)
def _letters_of(file: str) -> set[int]:
    try:
        return set(ft2font.FT2Font(str(file)).get_charmap())
    except (OSError, RuntimeError):  # It was uninstalled after matplotlib had listed it.
        return set()
