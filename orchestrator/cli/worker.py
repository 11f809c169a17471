"""`nextleg worker`."""

from ..contract.errors import InputError


def worker(*, queue: str = "nextleg", json: bool = False) -> int:
    """Take runs from a Temporal queue."""
    raise InputError("Workers are not available in this version.")
