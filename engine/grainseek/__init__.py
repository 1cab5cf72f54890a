"""Texture search: find the images, or places in images, that share a sample's surface.

Names load on first use, so that importing the package costs nothing.
"""

lazy from grainseek.analysis.class_map import class_map
lazy from grainseek.analysis.classify import classify
lazy from grainseek.analysis.duplicates import duplicates
lazy from grainseek.analysis.evaluate import evaluate
lazy from grainseek.analysis.heatmap import heatmap
lazy from grainseek.analysis.inspection.inspector import Inspector
lazy from grainseek.analysis.outliers import outliers
lazy from grainseek.errors import (
    ConflictError,
    GrainseekError,
    ImageError,
    MissingKeyError,
    ShardError,
    UsageError,
)
lazy from grainseek.index import Index
lazy from grainseek.methods import method
lazy from grainseek.query.hit import Hit
lazy from grainseek.shards import Shards
lazy from grainseek_store.errors import DamagedError, StoreError

__all__ = [
    "ConflictError",
    "DamagedError",
    "GrainseekError",
    "Hit",
    "ImageError",
    "Index",
    "Inspector",
    "MissingKeyError",
    "ShardError",
    "Shards",
    "StoreError",
    "UsageError",
    "class_map",
    "classify",
    "duplicates",
    "evaluate",
    "heatmap",
    "method",
    "outliers",
]
