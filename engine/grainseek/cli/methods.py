"""`methods`."""

from grainseek.cli.arguments import Csv, Json
from grainseek.cli.output import print_table, records
from grainseek.methods import DEFAULT, METHODS


def methods(json: Json = False, csv: Csv = False) -> None:
    """List the ways of describing a texture.

    \b
    grainseek methods
    """
    with records(json, csv) as emit:
        if emit:
            for name, (_, summary) in METHODS.items():
                emit({"name": name, "default": name == DEFAULT, "summary": summary})
        else:
            print_table(
                (name + " (default)" * (name == DEFAULT), summary)
                for name, (_, summary) in METHODS.items()
            )
