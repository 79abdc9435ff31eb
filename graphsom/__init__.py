"""Self-organizing maps in which the map is a graph.

The public names are in ``__init__.pyi``. They load on first use, so the command starts at once.
"""

import lazy_loader

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name != "__version__":
        return _load(name)
    # Only on demand, since reading the metadata takes several times as long as this import.
    from importlib.metadata import version

    return version(__name__)
