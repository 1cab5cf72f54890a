"""Which images an evaluation keeps apart: those of one specimen, and those of one fold."""

import re
from collections.abc import Sequence

import numpy as np

from grainseek.analysis.rates import Numbers
from grainseek.errors import UsageError
from grainseek.query import checks

FOLDS = 4


def checked_pattern(group: object) -> re.Pattern[str]:
    try:
        return re.compile(checks.text("group", getattr(group, "pattern", group)))
    except (re.PatternError, OverflowError) as error:
        raise UsageError(f"group {group!r:.80}: not a regular expression: {error}") from None


def groups_of(paths: Sequence[str], pattern: re.Pattern[str] | None) -> Numbers:
    """The same number for paths in which the pattern's groups, or else all of it, match alike."""
    matches = [pattern and pattern.search(path) for path in paths]
    if pattern and not any(matches):
        raise UsageError(f"group {pattern.pattern!r}: matches no image's path, such as {paths[0]}")
    numbers: dict[object, int] = {}
    names = (match.groups() or match[0] if match else i for i, match in enumerate(matches))
    return np.array([numbers.setdefault(name, len(numbers)) for name in names])


def folds_of(labels: Numbers, groups: Numbers) -> Numbers:
    """Each class's groups go to the folds in turn, whole, in a random order that is seeded."""
    classes = labels[np.unique(groups, return_index=True)[1]]
    order = np.lexsort((np.random.default_rng(0).random(len(classes)), classes))
    return (np.argsort(order) % FOLDS)[groups]


def others_of(labels: Numbers, parts: Numbers) -> Numbers:
    """For each image, how many of its class lie outside its group or fold."""
    _, cells, sizes = np.unique(
        labels * len(parts) * FOLDS + parts, return_inverse=True, return_counts=True
    )
    return np.asarray(np.bincount(labels)[labels] - sizes[cells])
