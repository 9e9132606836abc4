"""Many islands: the coordinator, the executors that host islands, and the Arrow store."""
