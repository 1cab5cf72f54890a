"""`methods`."""

from grainseek.cli.arguments import Json
from grainseek.cli.output import print_json, print_table
from grainseek.methods import DEFAULT, METHODS


def methods(json: Json = False) -> None:
    """List the ways of describing a texture.

    \b
    grainseek methods
    """
    if json:
        for name, (_, summary) in METHODS.items():
            print_json({"name": name, "default": name == DEFAULT, "summary": summary})
    else:
        print_table(
            (name + " (default)" * (name == DEFAULT), summary)
            for name, (_, summary) in METHODS.items()
        )
