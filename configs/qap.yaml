# Quadratic assignment from a QAPLIB file: 24 machines on a 6 x 4 floor, placed so that parts
# travel least. The sample is made up: loads between machines, then metres between bays.
problem: {type: qap, file: workshop24.dat}
stop: {seconds: 2}
