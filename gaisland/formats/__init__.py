"""Input files, one module per format. Reading one loads neither Numba nor Ray."""
