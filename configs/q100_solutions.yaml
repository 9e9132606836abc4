# 1000 different solutions of 100-Queens. They are saved in the run's solutions/ folder.
problem: {type: queens, size: 100}
stop: {solutions: 1000}
