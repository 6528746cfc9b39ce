"""The errors that users catch, and the message for a missing extra."""

from synapse_common.errors import InputError, StoreError, SynapseError, needs_extra

__all__ = ["InputError", "StoreError", "SynapseError", "needs_extra"]
