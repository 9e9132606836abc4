"""Studying a run from its folder alone."""
