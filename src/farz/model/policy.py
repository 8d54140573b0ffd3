"""What the operator asks of a model. It can change without retraining."""

from dataclasses import dataclass, field
from numbers import Real

from farz.errors import RecipeError
from farz.model.rules import Rules


@dataclass(frozen=True)
class Policy:
    precision: float
    """How often automatic decisions must be right."""
    coverage: float
    """How often the candidates must hold the right class."""
    rules: Rules = field(default_factory=Rules)

    def __post_init__(self) -> None:
        for name in ("precision", "coverage"):
            value = getattr(self, name)
            if not (isinstance(value, Real) and 0 < float(value) < 1):
                raise RecipeError(f"The {name} is a share between 0 and 1, such as 0.9, not {value!r}.")
            object.__setattr__(self, name, float(value))  # NumPy's own floats cannot be saved as JSON
