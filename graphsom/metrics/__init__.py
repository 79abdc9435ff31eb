"""Distances: the registry of metrics, and the passes over rows that call the kernels."""
