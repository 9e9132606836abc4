problem: {type: queens, size: 8}
islands: 3
population: 6
seed: 5
search: {type: ga, tournament: 2, parents: null, elites: 2, crossover: ox, 
    crossover_rate: 1.0, mutation: swap, mutation_rate: 0.8, survival: best, 
    crowding: 0.1, local_search: false}
migration: {topology: ring, every: 4, migrants: 1}
restart: {after: 8, shelter: 1}
stop: {target: 0.0, generations: 40, seconds: null, evaluations: null, stall: 
    null, solutions: 3}
snapshots: {every: 4, growth: 1.25}
executor: auto
workers: null
address: null
compile: null
use_gpu: false
