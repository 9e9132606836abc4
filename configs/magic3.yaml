# Arrange 1 to 9 so that every row, column and both diagonals add up to 15.
problem: {type: magic_square, size: 3}
