"""The errors that a user can act on. The command line prints them as one line."""


class GraphsomError(Exception):
    """Something went wrong that the message explains and the user can mend."""


class InputError(GraphsomError, ValueError):
    """The data or a setting cannot be used as it is."""


class ClusterError(GraphsomError, RuntimeError):
    """The Dask cluster cannot be reached or cannot run the job."""
