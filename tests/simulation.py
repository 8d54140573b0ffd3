"""Made-up classifiers on long-tailed labels, whose true macro-F1 is known. A benchmark uses them too."""

from dataclasses import dataclass

import numpy as np

SIZES = {
    "7 classes": [60, 30, 10, 5, 3, 2, 1],
    "22 classes": [225, 180, 150, 120, 100, 90, 80, 70, 60, 50, 40, 30, 25, 20, 15, 10, 5, 4, 3, 2, 1, 1],
    "82 classes": np.maximum(300 / np.arange(1, 83) ** 1.2, 1).round().astype(int).tolist(),
    "20 tiny classes": [1, 2, 3, 4, 5] * 4,
    "2 classes and 30 of one row": [200, 100] + [1] * 30,
}
RECALLS = [(0.1, 0.6), (0.4, 0.75), (0.7, 0.85), (0.95, 0.97)]
"""The usual recall of the classes of up to five rows, and of the others."""


@dataclass
class Population:
    sizes: np.ndarray
    confusions: np.ndarray
    """For each class, the probability of each prediction."""
    has_fixed_sizes: bool

    @classmethod
    def draw(cls, sizes, rng, recalls=None):
        """Classes are alike or differ widely, mistakes go to large classes or to any, and sizes are fixed or drawn."""
        sizes, recalls = np.array(sizes), recalls or RECALLS[rng.integers(len(RECALLS))]
        usual, likeness = np.where(sizes <= 5, *recalls), rng.choice([2, 1000])
        recall = rng.beta(usual * likeness, (1 - usual) * likeness)
        mistakes = sizes ** rng.integers(2) * rng.gamma(0.5, size=(len(sizes),) * 2) * (1 - np.eye(len(sizes)))
        mistakes *= ((1 - recall) / mistakes.sum(axis=1))[:, None]
        return cls(sizes, mistakes + np.diag(recall), rng.random() < 0.5)

    def labels(self, rng):
        sizes = self.sizes if self.has_fixed_sizes else rng.multinomial(self.sizes.sum(), self.sizes / self.sizes.sum())
        return np.repeat(np.arange(len(sizes)), sizes)

    def predictions(self, y, rng):
        return (rng.random((len(y), 1)) > self.confusions.cumsum(axis=1)[y]).sum(axis=1).clip(max=len(self.sizes) - 1)

    def macro_f1(self, y):
        """The true one, over the classes that occur in `y`."""
        joint = self.confusions * self.sizes[:, None]
        return (2 * joint.diagonal() / (joint.sum(axis=0) + joint.sum(axis=1)))[np.unique(y)].mean()

    def equal_systems(self, differing_share, rng):
        """Labels, and two systems that predict independently on that share of the rows and alike on the others."""
        y = self.labels(rng)
        first, second = self.predictions(y, rng), self.predictions(y, rng)
        return y, first[None], np.where(rng.random(len(y)) < differing_share, second, first)[None]
