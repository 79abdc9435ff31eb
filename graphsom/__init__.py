"""Self-organizing maps in which the map is a graph.

The public names are in ``__init__.pyi``. They load on first use, so the command starts at once.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
