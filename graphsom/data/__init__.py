"""Data sets: rows in partitions, with their ids and labels. Nothing here reads a file."""
