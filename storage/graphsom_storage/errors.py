"""What a store has to tell its user. Every message is fit to print as it is."""


class StoreError(Exception):
    """The store cannot do what was asked, and is as it was before."""


class DamageError(StoreError):
    """A snapshot is no longer what was written."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(name, cause)

    def __str__(self) -> str:
        name, cause = self.args
        return f"the snapshot of {name!r} is damaged: {cause}; restore, replace or delete it"


class StoreWarning(UserWarning):
    """A result leaves out a snapshot that cannot be read."""
