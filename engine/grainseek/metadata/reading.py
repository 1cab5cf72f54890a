"""Reading an index's columns, whatever its format."""

from grainseek.metadata import format1
from grainseek.metadata.column import Column, first_holders
from grainseek.metadata.syntax import Condition
from grainseek_store import columns
from grainseek_store.measures import composed
from grainseek_store.snapshot import Snapshot


def read_column(snapshot: Snapshot, field: str, test: Condition | None = None) -> Column:
    """With a `test`, the column is good for that test only."""
    if snapshot.database.format == 1:
        return format1.read(snapshot, field, test)
    return Column(snapshot, field, snapshot.column(columns.meta_column(field)))


def read_fields(snapshot: Snapshot) -> list[str]:
    """The fields that a live image has. This reads one record for each."""
    if snapshot.database.format == 1:
        return [*format1.spellings(snapshot)]
    return [
        next(composed(f) for f in snapshot.record(first).meta if columns.meta_column(f) == name)
        for name, first in first_holders(snapshot, columns.META)
    ]
