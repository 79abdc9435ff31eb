"""Data sets as partitions, and the readers that make them."""
