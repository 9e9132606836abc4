"""Compiled moves on tours. `islands.searches.eax` combines them into a search."""
