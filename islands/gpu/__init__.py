"""The plain GA on an NVIDIA GPU, from the operator and fitness source that the CPU runs.

A generation is two launches for all islands together: `breeding` makes and scores one child per
thread, and `kernels.settle` counts and ranks each island's children in one block. `device` holds
the arrays and launches. Only `support` can be imported without numba-cuda.
"""
