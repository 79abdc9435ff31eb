"""Where things lie: lattices, prototypes of each kind, and the numeric transform."""
