"""Errors whose message names the cause and the way out."""

from collections.abc import Iterator
from contextlib import contextmanager

from synapse_common.messages import without_controls


class SynapseError(Exception):
    """The root of every expected failure. The command line prints it as one line."""

    def __str__(self) -> str:
        return without_controls(super().__str__())  # it may quote ids, columns and file names


class InputError(SynapseError, ValueError):
    """A file, trial or setting cannot be used as it is."""


class StoreError(SynapseError):
    """A store is empty, unreachable, damaged or of a newer format."""


class WriteError(SynapseError, OSError):
    """A file or store could not be written, as on a full disk. What was there before is kept."""

    def __init__(self, path: object, cause: OSError) -> None:
        # NumPy and Polars give a reason, but no number.
        reason = cause.strerror or " ".join(str(cause).split())
        super().__init__(f"Cannot write {path}: {reason}.")
        self.errno = cause.errno


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into the command that installs `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SynapseError(
            f"This needs {error.name}, from the '{extra}' extra. "
            f'In the SYNAPSE checkout, run: pip install ".[{extra}]"'
        ) from error


def require_format(what: str, found: int, supported: int) -> None:
    """Refuse a store or checkpoint that a later release wrote."""
    if found > supported:
        raise StoreError(
            f"{what} has format version {found}, but this release reads up to {supported}. "
            "Upgrade synapse-eeg to open it."
        )
