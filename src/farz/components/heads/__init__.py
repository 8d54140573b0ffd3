"""Heads score vectors against the full list of classes. A head on a representation is a member of the blend."""

from importlib import import_module

from farz.components.heads.base import Head

_HEADS = {
    "linear": "linear.LinearHead",
    "centroid": "profiles.CentroidHead",
    "bayes": "profiles.BayesHead",
    "names": "profiles.NamesHead",
    "neighbours": "neighbours.NeighboursHead",
    "vote": "neighbours.VoteHead",
    "classifier": "classifier.ClassifierHead",
    "boosted": "boosted.BoostedHead",
    "projection": "projection.ProjectionHead",
}


def head_class(name: str) -> type[Head]:
    module, _, title = _HEADS[name].partition(".")
    return getattr(import_module(f"{__name__}.{module}"), title)
