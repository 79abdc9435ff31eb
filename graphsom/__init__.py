"""Self-organizing maps in which the map is a graph."""
