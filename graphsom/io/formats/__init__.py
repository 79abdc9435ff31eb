"""File formats. Each has a module, and a line in `registry.FORMATS`."""
