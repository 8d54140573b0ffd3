"""The class mix expected in use."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from farz.arrays import Array
from farz.data.examples import read_per_class
from farz.data.labels import Classes, tidy
from farz.errors import DataError
from farz.settings import unknown

Priors = str | PathLike[str] | Mapping[str | int, float]


@dataclass(frozen=True)
class ClassMix:
    kind: str
    """train, uniform or stated."""
    shares: Array
    sizes: Array

    @classmethod
    def of(cls, priors: Priors, classes: Classes, sizes: Array) -> "ClassMix":
        if priors in ("train", "uniform"):
            shares = sizes if priors == "train" else np.ones(len(sizes))
            return cls(str(priors), shares / shares.sum(), sizes)
        if isinstance(priors, str) and not Path(priors).suffix:
            raise unknown("priors (train, uniform or a file):", priors, ["train", "uniform"])
        given = (
            {label: [share] for label, share in priors.items()}
            if isinstance(priors, Mapping)
            else read_per_class(priors, "share or count", classes)
        )
        shares = np.full(len(classes), np.nan)
        for label, cells in given.items():
            if (at := classes.positions([tidy(label)])[0]) < 0:
                raise unknown("class in the priors:", label, map(classes.title, range(len(classes))))
            try:
                (cell,) = cells
                shares[at] = float(str(cell).rstrip("%٪ "))
            except ValueError:
                raise DataError(
                    f"The priors need one number for {label!r}, such as 0.25 or 120, not {cells}."
                ) from None
        if len(wanting := np.flatnonzero(~(np.isfinite(shares) & (shares > 0)))):
            raise DataError(
                f"The priors need a number above 0 for every class. Give one for {classes.title(wanting[0])!r}."
            )
        return cls("stated", shares / shares.sum(), sizes)

    def row_weights(self, power: float = 1) -> Array:
        """By class: the weight that restates training rows as the expected mix raised to `power`."""
        return self.shares**power / self.sizes

    def offsets(self, power: float = 1) -> Array:
        """The part of the log of those weights that the class's size does not explain."""
        logs = power * np.log(self.shares) * (self.kind == "stated")
        return (logs - logs.mean()).astype(np.float32)
