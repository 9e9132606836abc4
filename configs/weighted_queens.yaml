# No attacks, and the largest total of the weights under the queens.
problem:
  type: weighted_queens
  size: 30
  seed: 1                # draws weights from 1 to 100; for your own, give file: weights.csv
stop: {seconds: 3}       # the best total is unknown, so there is no target
