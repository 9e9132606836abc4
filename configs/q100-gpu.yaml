# 100-Queens by the plain genetic algorithm, with enough children at a time to fill an H100.
problem: {type: queens, size: 100}
use_gpu: true
islands: 528             # four for each of its 132 multiprocessors
population: 512
seed: 42
search:
  type: ga
  local_search: false
  tournament: 5
  elites: 2
  crossover: ox
  crossover_rate: 1.0
  mutation: swap
  mutation_rate: 1.0     # a child that equals its parent is bred, but not evaluated
migration: {topology: ring, every: 200, migrants: 2}   # the GPU waits while the host migrates
restart: {after: 300}
stop: {target: 0, generations: 5000}
