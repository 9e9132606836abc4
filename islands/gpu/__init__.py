"""The CPU's searches on an NVIDIA GPU, compiled from the same steps.

- `hooks` builds a search without compiling it, and `layout` gives each of its arrays a place.
- `placed` lets compiled code reach those arrays and call those hooks; `heap` holds new arrays.
- `target` widens what numba-cuda compiles, with `loops` and `numpy_calls`.
- `breeding` has the kernels that make and score children, and `kernels` the others.
- `program` joins a search to its kernels, and `device` launches them on many islands.

Only `support` and `sizing` are for use without numba-cuda.
"""
