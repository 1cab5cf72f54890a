"""What `learn` did."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Report:
    changed: bool
    """Whether the index has other weights now."""
    reason: str | None = None
    """Why not."""
    images: int = 0
    """In the collection."""
    signatures: int = 0
    """Those learned from: a sample, less copies and tiles that overlap."""
    pairs: int = 0
    """Pairs of those that passed for one surface."""
    labelled: int = 0
    classes: int = 0
    share: float = 0.0
    """How much of the distance is learned, from 0 to 1."""
    rate_before: float | None = None
    rate_after: float | None = None
    """With labels, cross-validated retrieval rates in percent."""
