"""A run as one HTML file that needs nothing else."""

import base64
import copy
import os
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
from matplotlib.figure import Figure

from gaisland.analysis import output
from gaisland.analysis.plots import figures
from gaisland.analysis.plots.kinds import KINDS, OF_FRONTS_PAST, OF_SEARCHES, kinds_for, left_out
from gaisland.analysis.run import Source, load
from gaisland.analysis.study import Study
from gaisland.analysis.summary import Summary
from gaisland.analysis.wording import listed, printable
from gaisland.config.reading import to_yaml
from islands.core.errors import InputError

MARK = b'<!doctype html>\n<html lang="en" data-generator="gaisland report">'
PLOT_INCHES = 4.9, 4.2
PAGES, PANELS = 2, 6  # These are the most pictures of parameters, and the most panels in each.


class Picture(NamedTuple):
    address: str
    caption: str


def report(run: Source, file: str | os.PathLike[str], *, within: float | None = None) -> Path:
    """Write a run's result, findings, plots and config to an HTML file. See `plot` on `within`."""
    run = load(run)
    if Path(file).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{file}: a report's name should end in .html")
    return output.save(file, "report", MARK, lambda: _page(Summary(run, within)).encode())


def _page(summary: Summary) -> str:
    study, kinds = summary.study, kinds_for(summary.study)
    of_search = *OF_SEARCHES, *OF_FRONTS_PAST
    sections = {
        "The problem": [kind for kind in kinds if kind not in of_search],
        "The search": [kind for kind in kinds if kind in of_search],
    }
    reasons: dict[str, list[str]] = {}
    for kind, reason in left_out(study).items():
        reasons.setdefault(reason, []).append(kind)
    template = resources.files(__package__).joinpath("report.html").read_text("utf-8")
    jinja = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    page = jinja.from_string(template).render(
        summary=summary,
        sections={name: list(_pictures(study, kinds)) for name, kinds in sections.items()},
        left_out={listed(kinds): reason for reason, kinds in reasons.items()},
        config=to_yaml(summary.run.config).decode(),
    )
    return printable(page)


def _pictures(study: Study, kinds: list[str]) -> Iterator[Picture]:
    for kind in kinds:
        for page in _pages_of_parameters(study) if kind == "parameters" else [study]:
            figure = Figure(PLOT_INCHES, layout="constrained")
            KINDS[kind].draw(page, figure.add_subplot())
            picture = base64.b64encode(figures.encoded(figure, "svg")).decode()
            yield Picture(f"data:image/svg+xml;base64,{picture}", KINDS[kind].caption)


def _pages_of_parameters(study: Study) -> Iterator[Study]:
    """Each picture has only a few, so that it can be read on a phone."""
    landscape = study.landscape
    columns = study.chosen(PAGES * PANELS, landscape.by_influence)
    for page in np.array_split(columns, -(-len(columns) // PANELS)):
        narrowed = copy.copy(study)  # It shares the measures that have been worked out.
        narrowed.parameters = landscape.parameters.column("name")[page].tolist()
        yield narrowed
