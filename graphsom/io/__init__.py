"""Every reader and writer. `reading.read` is the one way in for estimators and maps."""
