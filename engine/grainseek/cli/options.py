"""The options of a search, which `search`, `classify` and `eval` share."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from grainseek.cli.arguments import AnyRotation, AnyScale, Under, Where, numbers

type Command = Callable[..., None]


def _flag(name: str, text: str) -> Any:
    return typer.Option(f"--{name}", help=text)


def _value(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def _group(
    region: Annotated[str | None, _value("X,Y,W,H", "Query with this part of the image.")] = None,
    like: Annotated[list[str] | None, _value("IMAGE", "Another example. Repeatable.")] = None,
    unlike: Annotated[list[str] | None, _value("IMAGE", "One to avoid. Repeatable.")] = None,
    blend: Annotated[bool, _flag("blend", "Find what the examples have in common.")] = False,
    any_rotation: AnyRotation = False,
    any_scale: AnyScale = False,
    color: Annotated[float, _value("W", "How much color counts; 0 ignores it.")] = 1.0,
    lightness: Annotated[float, _value("W", "How much lightness counts; 0 ignores it.")] = 1.0,
    under: Under = None,
    where: Where = None,
    within: Annotated[list[str] | None, _value("KEY", "Only in this image. Repeatable.")] = None,
    exclude: Annotated[list[str] | None, _value("KEY", "Leave this out. Repeatable.")] = None,
    group_by: Annotated[str | None, _value("image|none|KEY", "What appears only once.")] = None,
    places: Annotated[bool, _flag("places", "The best places anywhere, none overlapping.")] = False,
    min_score: Annotated[float, _value("S", "Leave out hits that score less.")] = 0.0,
    offset: Annotated[int, _value("N", "Skip the first N hits.")] = 0,
    refine: Annotated[bool, _flag("refine", "Re-order the nearest by their neighbors.")] = False,
    exact: Annotated[bool, _flag("exact", "Scan all, with no shortlist.")] = False,
) -> None:
    """Each parameter is a keyword of `Request`."""


def with_search_options(*but: str) -> Callable[[Command], Command]:
    """Put the group, `but` for some, in the place of a command's parameter `options`.

    The command gets them there as a dict, ready for `Request`.
    """
    group = [p for p in inspect.signature(_group).parameters.values() if p.name not in but]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            options = {parameter.name: given.pop(parameter.name) for parameter in group}
            if "region" in options:
                options["region"] = numbers("--region", options["region"])
            command(options=options, **given)

        own = inspect.signature(command).parameters.values()
        spliced = [new for old in own for new in (group if old.name == "options" else [old])]
        named = [one.replace(kind=one.KEYWORD_ONLY) for one in spliced]
        vars(run)["__signature__"] = inspect.Signature(named)
        run.__annotations__ = {one.name: one.annotation for one in named}
        return run

    return decorate
