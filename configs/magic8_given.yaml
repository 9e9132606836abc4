# A magic square around numbers that must stay where they are. A free cell is blank, . or 0.
problem: {type: magic_square, file: magic8_given.csv}
