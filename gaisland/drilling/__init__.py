"""Shorter machine paths: a drill file or a point list in, the same file in a better order out."""

from gaisland.drilling.reorder import drill
from gaisland.drilling.report import Drilled, Travel

__all__ = ["Drilled", "Travel", "drill"]
