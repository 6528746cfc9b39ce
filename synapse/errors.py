"""The errors that users catch, and the message for a missing extra."""

from collections.abc import Iterator
from contextlib import contextmanager

from synapse_common.errors import InputError, StoreError, SynapseError

__all__ = ["InputError", "StoreError", "SynapseError", "needs_extra"]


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
