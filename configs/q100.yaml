# 100-Queens by a plain genetic algorithm on Ray: a run with enough in it to study.
problem: {type: queens, size: 100}
executor: ray
islands: 8
population: 250          # per island: 2000 in all
seed: 42                 # remove it for a new run each time
search:
  type: ga
  local_search: false    # with it, 100 queens take about a millisecond
  tournament: 5
  elites: 2
  crossover: ox
  crossover_rate: 1.0
  mutation: swap
  mutation_rate: {start: 0.8, end: 0.1, over: 4000}
migration: {topology: ring, every: 10, migrants: 2}
restart: {after: 10}     # generations without a better best: impatient, so that it happens
stop: {target: 0, generations: 5000}
snapshots: {every: 1}
