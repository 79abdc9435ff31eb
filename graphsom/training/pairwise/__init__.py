"""The parts of the maps that learn from dissimilarities: `MedianSOM` and `RelationalSOM`."""
