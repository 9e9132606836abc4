"""One island: genomes, operators, searches and built-in problems. No Ray, no files."""
