"""The inner loops, compiled by numba. They take bare arrays and check no bounds."""
