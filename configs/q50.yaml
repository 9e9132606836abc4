# 50-Queens by a plain genetic algorithm, with 1200 individuals in all.
problem: {type: queens, size: 50}
islands: 4
population: 300                 # per island
search: {local_search: false}   # remove this line for the far quicker default search
migration: {topology: ring, every: 10, migrants: 2}
restart: {after: 100}           # generations without a better best on that island
