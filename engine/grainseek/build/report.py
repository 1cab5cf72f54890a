"""What a sync did."""

from collections import Counter
from dataclasses import dataclass, field

from grainseek.images import format_length
lazy from grainseek.images import Picture, Plane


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
    incomplete: list[str] = field(default_factory=list)
    """Files that lack their last rows, and were indexed by what they have."""
    absent: list[Absent] = field(default_factory=list)
    ignored: dict[str, int] = field(default_factory=dict)
    """How many files were passed over for their extension, by extension."""
    blank_tiles: int = 0
    shrunk: int = 0
    """Images that lost most of their detail on the way to the method's working size."""
    pixel_sizes: dict[str, int] = field(default_factory=dict)
    """Of the files computed, how many record each size."""
    factors: dict[str, str] = field(default_factory=dict)
    """How many times `level` shrinks files, with one file for each factor."""
    described: int = 0
    """Images that a row of the metadata sheet matched."""
    unmatched: list[str] = field(default_factory=list)
    """One message for each row of the sheet that matched no image."""
    doubts: list[str] = field(default_factory=list)
    """What the sheet left ambiguous."""

    def observe(self, path: str, image: Picture | Plane) -> None:
        """Enter what reading a file has shown."""
        if not image.complete:
            self.incomplete.append(path)
        if meters := image.pixel_size:
            size = format_length(meters)
            self.pixel_sizes[size] = self.pixel_sizes.get(size, 0) + 1

    def observe_factor(self, path: str, factor: float) -> None:
        """To two figures, since a pyramid's levels are rounded to whole pixels."""
        self.factors.setdefault(f"{float(f'{factor:.2g}'):g}", path)

    def take_observations(self, other: Report) -> None:
        self.incomplete += other.incomplete
        self.blank_tiles += other.blank_tiles
        self.shrunk += other.shrunk
        self.pixel_sizes = {**Counter(self.pixel_sizes) + Counter(other.pixel_sizes)}
        self.factors = other.factors | self.factors
