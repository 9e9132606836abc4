"""Local search from a description of a problem's moves: descent, annealing and tabu search."""

from islands.improvers.moves import Moves
from islands.improvers.settings import LocalSearch
from islands.improvers.tabu import swap_table

__all__ = ["LocalSearch", "Moves", "swap_table"]
