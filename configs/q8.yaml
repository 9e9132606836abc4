# The classic board. `problem` is the only key that a config needs.
problem: {type: queens, size: 8}
