"""Plots of a run. Each kind is a function of a run and the matplotlib axes to draw on."""

from gaisland.analysis.plots.figures import overview, plot, save_plot
from gaisland.analysis.plots.kinds import KINDS, kinds_for

__all__ = ["KINDS", "kinds_for", "overview", "plot", "save_plot"]
