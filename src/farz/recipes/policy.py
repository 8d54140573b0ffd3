"""What the operator asks of a model. It is a part of the recipe, and can change without retraining."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Annotated, TypeVar

from msgspec import Meta

from farz.data.labels import Label
from farz.errors import RecipeError
from farz.knowledge.red_flags.definitions import Flag, flags_of, merged_flags, merged_signs
from farz.settings import PositiveFloat, build, expect_path, expect_table, read_toml
from farz.text.normaliser import normalise

T = TypeVar("T")


@dataclass(frozen=True)
class Rules:
    """What always goes to a person, and which department takes each class.

    Args:
        review_classes: A text goes to review whenever one of these classes is among its candidates.
        review_phrases: A text goes to review if its question or its answer holds one of these phrases.
        departments: For some or all classes, the department that each prediction then names.
        class_precision: For some classes, how often the automatic decisions into them must be right.
        flags: By name, your own red flags and your changes to the built-in ones, each as a dict.
        signs: By name, your own signs and your further wordings for the built-in ones.
    """

    review_classes: list[Label] = field(default_factory=list)
    review_phrases: list[str] = field(default_factory=list)
    departments: dict[str, str] = field(default_factory=dict)
    class_precision: dict[str, Annotated[float, Meta(gt=0, lt=1)]] = field(default_factory=dict)
    flags: dict[str, Flag] = field(default_factory=dict)
    signs: dict[str, list[str]] = field(default_factory=dict)

    def __add__(self, later: "Rules") -> "Rules":
        """Both together. Where they give a class a department or a target, the later one counts."""
        return Rules(
            _without_repeats(self.review_classes + later.review_classes),
            _without_repeats(self.review_phrases + later.review_phrases),
            self.departments | later.departments,
            self.class_precision | later.class_precision,
            merged_flags(self.flags, later.flags),
            merged_signs(self.signs, later.signs),
        )

    @property
    def named_classes(self) -> list[Label]:
        return [*self.review_classes, *self.departments, *self.class_precision]


def _without_repeats(items: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(items))


def load_rules(source: object) -> Rules:
    """From a `Rules` or a TOML file."""
    if not isinstance(source, Rules):
        return _rules_of(read_toml(expect_path(source, "rules", "a farz.Rules")))
    table = dict(vars(source))
    for name in ("departments", "class_precision"):  # in Python a label may be a number, and in TOML a key is text
        if isinstance(table[name], Mapping):
            table[name] = {str(label): value for label, value in table[name].items()}
    return _rules_of(table)


def _rules_of(table: object) -> Rules:
    settings = expect_table(table, "rules")
    flags = flags_of(settings.pop("flags", {}))
    rules = replace(build(Rules, settings, "rules"), flags=flags)
    if not all(map(normalise, rules.review_phrases)):
        raise RecipeError("One of review_phrases has no words. Take it out.")
    return rules


@dataclass(frozen=True)
class Policy:
    precision: float = 0.9
    """How often automatic decisions must be right."""
    coverage: float = 0.9
    """How often the candidates must hold the right class."""
    red_flags: bool | None = None
    """Whether the built-in red flags apply. None leaves them on for a model of medical questions."""
    priors: str | dict[str, PositiveFloat] = "train"
    """The class mix expected in use: train, uniform, or each label's share. Only training reads it."""
    rules: Rules = field(default_factory=Rules)

    def __post_init__(self) -> None:
        for name in ("precision", "coverage"):
            value = getattr(self, name)
            if not (isinstance(value, Real) and 0 < float(value) < 1):
                raise RecipeError(f"The {name} is a share between 0 and 1, such as 0.9, not {value!r}.")
            object.__setattr__(self, name, float(value))  # NumPy's own floats cannot be saved as JSON
        if not isinstance(self.red_flags, bool | None):
            raise RecipeError(f"red_flags must be true or false, not {self.red_flags!r}.")

    @classmethod
    def from_dict(cls, table: object) -> "Policy":
        settings = expect_table(table, "policy")
        rules = _rules_of(settings.pop("rules", {}))
        return replace(build(cls, settings, "policy"), rules=rules)

    def changed(
        self,
        precision: float | None = None,
        coverage: float | None = None,
        rules: object = None,
        red_flags: bool | None = None,
        drop_rules: bool = False,
    ) -> "Policy":
        """None keeps what it has. `rules` are added to its own, unless those are dropped."""
        kept = Rules() if drop_rules else self.rules
        return replace(
            self,
            precision=self.precision if precision is None else precision,
            coverage=self.coverage if coverage is None else coverage,
            red_flags=self.red_flags if red_flags is None else red_flags,
            rules=kept if rules is None else kept + load_rules(rules),
        )
