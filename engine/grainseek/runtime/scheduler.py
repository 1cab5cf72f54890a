"""Reaching a Dask cluster, for extraction and for shards alike."""

from typing import Any

from grainseek.errors import GrainseekError

_PATIENCE = 10  # seconds


def connect(address: str, timeout: float = _PATIENCE) -> Any:
    """A client that is not made the process's default."""
    try:
        import distributed
    except ImportError:
        raise GrainseekError(
            'a scheduler needs an extra. In Grainseek\'s folder, run: pip install ".[cluster]"'
        ) from None
    client: Any = distributed.Client
    try:
        return client(address, set_as_default=False, timeout=min(timeout, _PATIENCE))
    except (OSError, ValueError) as error:
        raise GrainseekError(f"scheduler {address}: {error}. Check that it runs.") from None
