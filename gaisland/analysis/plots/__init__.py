"""Plots of a run. Each kind is a function of a `Study` and the matplotlib axes to draw on."""

from gaisland.analysis.plots.figures import overview, plot, save_plot
from gaisland.analysis.plots.kinds import KINDS

__all__ = ["KINDS", "overview", "plot", "save_plot"]
