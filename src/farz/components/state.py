"""What a component saves in a model folder. It is data only: nothing in it is ever pickled or run."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

State = dict[str, Any]
"""Values by name: NumPy arrays of numbers, SciPy sparse matrices, numbers, strings, booleans, None, `Files`, and
lists and dicts of those. The names are part of the saved format, so they must outlive any renaming in the code."""


@dataclass(frozen=True)
class Files:
    """A part of the state that a library writes by itself, such as a network's weights.

    `write` is given an empty folder. When the model is loaded, this value comes back as that folder's `Path`.
    """

    write: Callable[[Path], None]
