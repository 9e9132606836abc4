"""Statistical models of a fitness that is expensive or noisy, in plain NumPy."""
