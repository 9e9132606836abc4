"""The run folder: Arrow tables, checkpoints and the files that describe them."""
