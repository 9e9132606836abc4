"""A random fitness: finding out that it is one, and what a run can then honestly claim."""
