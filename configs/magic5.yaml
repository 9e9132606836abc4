# A magic square of order 5: every line adds up to 65.
problem: {type: magic_square, size: 5}
stop: {seconds: 60}   # it ends sooner, at its target: an error of 0
