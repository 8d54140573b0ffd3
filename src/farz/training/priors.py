"""The class mix expected in use."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farz.arrays import Array
from farz.data.labels import Classes
from farz.data.loading import Data
from farz.data.side_tables import load_per_class
from farz.errors import DataError, unknown_name


@dataclass(frozen=True)
class ClassMix:
    kind: str
    """train, uniform or stated."""
    shares: Array
    class_sizes: Array
    """The training rows of each class."""

    @classmethod
    def of(cls, priors: Data, classes: Classes, class_sizes: Array) -> "ClassMix":
        """The mix is of the first classes, as many as there are sizes. A share for a later one goes unused."""
        if is_named_mix(priors):
            named_mixes = {"train": class_sizes, "uniform": np.ones(len(class_sizes))}
            if priors not in named_mixes:
                raise unknown_name("priors (train, uniform or a file):", priors, named_mixes)
            kind, shares = priors, named_mixes[priors]
        else:
            kind, shares = "stated", _stated_shares(priors, classes, len(class_sizes))
        return cls(kind, shares / shares.sum(), class_sizes)

    def as_priors(self, classes: Classes) -> str | dict[str, float]:
        """As a recipe states them."""
        if self.kind != "stated":
            return self.kind
        return dict(zip(map(str, classes.labels), self.shares.tolist(), strict=False))

    def class_weights(self, power: float = 1) -> Array:
        """The weight of each class's rows that restates them as the expected mix raised to `power`."""
        return self.shares**power / self.class_sizes

    def offsets(self, power: float = 1) -> Array:
        """The part of the log of those weights that the class's size does not explain."""
        logs = power * np.log(self.shares) if self.kind == "stated" else np.zeros(len(self.shares))
        return (logs - logs.mean()).astype(np.float32)


def is_named_mix(priors: Data) -> bool:
    """Whether the priors are a word such as "uniform", and not a table."""
    return isinstance(priors, str) and not Path(priors).suffix


def _stated_shares(priors: Data, classes: Classes, n_needed: int) -> Array:
    given = load_per_class(priors, "share or count", classes)
    shares = np.full(len(classes), np.nan)
    for position, (label, cells) in zip(classes.require(given, "the priors"), given.items(), strict=True):
        try:
            (cell,) = cells
            shares[position] = float(cell.rstrip("%٪ "))
        except ValueError:
            raise DataError(f"The priors need one number for {label!r}, such as 0.25 or 120, not {cells}.") from None
    shares = shares[:n_needed]
    if len(lacking := np.flatnonzero(~(np.isfinite(shares) & (shares > 0)))):
        raise DataError(
            f"The priors need a number above 0 for every class. Give one for {classes.title(lacking[0])!r}."
        )
    return shares
