"""Texture search: find the images, or places in images, that share a sample's surface.

Names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from grainseek.analysis.classify import classify as classify
    from grainseek.analysis.duplicates import duplicates as duplicates
    from grainseek.analysis.evaluate import evaluate as evaluate
    from grainseek.analysis.heatmap import heatmap as heatmap
    from grainseek.analysis.outliers import outliers as outliers
    from grainseek.errors import GrainseekError as GrainseekError
    from grainseek.index import Index as Index
    from grainseek.methods import method as method
    from grainseek.search.options import Hit as Hit
    from grainseek.shards import Shards as Shards

_HOMES = {
    "GrainseekError": "errors",
    "Hit": "search.options",
    "Index": "index",
    "Shards": "shards",
    "classify": "analysis.classify",
    "duplicates": "analysis.duplicates",
    "evaluate": "analysis.evaluate",
    "heatmap": "analysis.heatmap",
    "method": "methods",
    "outliers": "analysis.outliers",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
