"""`info`."""

from grainseek.cli.arguments import Csv, IndexPath, Json, open_index
from grainseek.cli.output import print_table, records, size_text
lazy from grainseek.images import format_length


def info(index: IndexPath, json: Json = False, csv: Csv = False) -> None:
    """Show what an index holds and how it is searched.

    \b
    grainseek info stones.idx
    """
    with records(json, csv) as emit, open_index(index) as opened:
        facts = opened.info()
        if emit:
            emit(facts)
        else:
            print_table(
                _row(name, value)
                for name, value in facts.items()
                if value is not None and value is not False
            )


def _row(name: str, value: object) -> tuple[str, object]:
    if value is True:
        value = "yes"
    elif name == "pixel_size" and isinstance(value, float):
        value = format_length(value)
    elif isinstance(value, int):
        value = size_text(value) if name.endswith("_bytes") else f"{value:,}"
    elif isinstance(value, list):
        value = ",".join(map(str, value))
    return name.removesuffix("_bytes").replace("_", " "), value
