"""Studying a run from its folder, or from its result."""
