# A million queens. Population, epochs and local search all follow from the size.
problem: {type: queens, size: 1000000}
