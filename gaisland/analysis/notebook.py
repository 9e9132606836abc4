"""A run as a short HTML table, which is how a notebook shows it."""

from html import escape

from gaisland.analysis.run import Run
from gaisland.analysis.summary import Summary
from gaisland.analysis.wording import printable

SOLUTION_LINES, LETTERS = 12, 300
FACTS = "Problem", "Evaluations", "Search time", "Seed", "Stopped by"
_ROW = (
    '<tr><th style="text-align: right; vertical-align: top; white-space: nowrap">{}</th>'
    '<td style="text-align: left; white-space: pre-wrap{}">{}</td></tr>'
)


def _cut(line: str) -> str:
    return line if len(line) <= LETTERS else f"{line[:LETTERS].rsplit(' ', 1)[0]} ..."


def table_of(run: Run, folder: object) -> str:
    summary = Summary(run)
    lines = summary.solution.splitlines()
    shown = [_cut(line) for line in lines[:SOLUTION_LINES]]
    shown += [f"and {len(lines) - len(shown):,} more lines"] * (len(lines) > len(shown))
    rows = {"Result": summary.verdict, "Solution": "\n".join(shown)}
    rows |= {name: text for name, text in summary.facts.items() if name in FACTS}
    rows["Folder"] = str(folder or "")
    body = "".join(
        _ROW.format(
            name, "; font-family: monospace" * (name == "Solution"), escape(printable(text))
        )
        for name, text in rows.items()
        if text
    )
    # Without these classes, a notebook would set the text between dollar signs as mathematics.
    return f'<table class="tex2jax_ignore mathjax_ignore">{body}</table>'
