"""What a sync did."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Absent:
    """A folder that gave none of its indexed files, as an unplugged drive does."""

    folder: str
    cause: str
    images: int


@dataclass
class Report:
    """Counts are of images, but for `blank_tiles`."""

    added: int = 0
    changed: int = 0
    moved: int = 0
    removed: int = 0
    unchanged: int = 0
    returned: int = 0
    """Those of the moved and unchanged that had been gone."""
    refreshed: int = 0
    """Files that were read again, since the rules for reading have changed."""
    remembered: int = 0
    """Those of the removed whose metadata is kept for their return."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Files and folders that could not be indexed, each with its cause."""
    absent: list[Absent] = field(default_factory=list)
    ignored: dict[str, int] = field(default_factory=dict)
    """How many files were passed over for their extension, by extension."""
    blank_tiles: int = 0
    shrunk: int = 0
    """Images that lost most of their detail on the way to the method's working size."""
    described: int = 0
    """Images that a row of the metadata sheet matched."""
    unmatched: list[str] = field(default_factory=list)
    """One message for each row of the sheet that matched no image."""
    doubts: list[str] = field(default_factory=list)
    """What the sheet left ambiguous."""
