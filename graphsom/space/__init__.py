"""Where things lie: the lattice, the prototypes and the metrics."""
