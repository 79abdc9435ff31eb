"""Matrices of dissimilarities as they come: one module a format, and the checks they share.

Each reader gives a plain `Dataset` of any shape, with the names of its rows in ``notes`` and
those of its columns in ``columns`` when the source has them.
"""
