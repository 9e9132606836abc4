# gaisland run examples/knapsack.yaml
problem: {type: python, file: knapsack.py, name: problem}
