"""Recognition: from rows and sequences to labels."""
