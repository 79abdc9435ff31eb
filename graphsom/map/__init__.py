"""The map: prototypes on the vertices of a weighted directed graph."""
