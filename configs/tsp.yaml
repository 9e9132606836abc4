# The shortest round trip through 200 made-up stops. The run ends when the search has converged,
# and leaves the order in best.tour. To reorder a drill file, try:
#   gaisland drill configs/board.drl -o fast.drl
problem:
  type: tsp
  file: stops.csv    # a CSV point list or a TSPLIB file
  metric: euclidean  # or manhattan, chebyshev; leave it out to use a TSPLIB file's own
  closed: true       # false for an open path, which may also have a start: [x, y]
seed: 1
