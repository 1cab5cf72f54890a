"""The class of an image, as `learn` and `classify` take it."""

import os

from grainseek_store.measures import value_text
from grainseek_store.records import Meta


def label_of(key: str, meta: Meta, field: str | None) -> str:
    """Its value for a field, or with None, the name of its folder. Empty if it has none."""
    if field is None:
        return os.path.basename(os.path.dirname(key))
    return "" if (value := meta.get(field)) is None else value_text(value)
