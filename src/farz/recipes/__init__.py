"""Recipes are data: which representations, which members on them, which blend and which folds."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from farz.errors import RecipeError
from farz.recipes import settings
from farz.settings import build, read_toml, table_of, unknown

_BUILTIN = Path(__file__).parent / "builtin"
_TOP_LEVEL = ("name", "description", "representations", "members", "blend", "validation")
_SUPPORT = "support"
_NEEDS = {"classifier": ("tuned",), "bayes": ("ngrams",)} | dict.fromkeys(
    ("vote", "boosted", "projection"), ("frozen", "tuned")
)


@dataclass(frozen=True)
class Recipe:
    name: str
    description: str
    representations: dict[str, settings.Representation]
    members: dict[str, settings.Member]
    blend: settings.Blend
    validation: settings.Validation

    @classmethod
    def from_dict(cls, table: Mapping[str, Any]) -> "Recipe":
        for key in table:
            if key not in _TOP_LEVEL:
                raise unknown("key in the recipe:", key, (*_TOP_LEVEL, "extends", "set"))
        recipe = cls(
            str(table.get("name", "custom")),
            str(table.get("description", "")),
            _parts(table, "representations", "kind", settings.REPRESENTATIONS),
            _parts(table, "members", "head", settings.HEADS),
            build(settings.Blend, table.get("blend", {}), "blend"),
            build(settings.Validation, table.get("validation", {}), "validation"),
        )
        recipe._check()
        return recipe

    def _check(self) -> None:
        if not self.voters:
            raise RecipeError('The recipe has no member with a weight. Add one, or start from extends = "fast".')
        if self.blend.alpha and (self.blend.method != "mix" or len(self.voters) != 2):
            raise RecipeError('alpha mixes exactly two members, with method = "mix". Use their weights instead.')
        for name, member in self.members.items():
            if member.on not in self.representations:
                raise unknown(f"representation in members.{name}.on:", member.on, self.representations)
            if self.representations[member.on].kind not in _NEEDS.get(member.head, settings.REPRESENTATIONS):
                kinds = " or ".join(_NEEDS[member.head])
                raise RecipeError(f"members.{name}: a {member.head} head needs a representation of kind {kinds}.")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def voters(self) -> list[str]:
        """The members that take part in the blend."""
        return [name for name, member in self.members.items() if member.weight]

    @property
    def without_retrieval(self) -> list[str]:
        """The voters that do not look up cases, or all of them if that would leave none."""
        return [name for name in self.voters if self.members[name].head not in ("neighbours", "vote")] or self.voters

    @property
    def encoders(self) -> dict[str, settings.Frozen]:
        return {name: part for name, part in self.representations.items() if isinstance(part, settings.Frozen)}

    def members_on(self, representation: str) -> dict[str, settings.Member]:
        return {name: member for name, member in self.members.items() if member.on == representation}

    def has_setting(self, key: str) -> bool:
        return key in _targets(self.to_dict())

    def changed(self, changes: Mapping[str, Any]) -> "Recipe":
        """Apply settings. A bare key changes every part that has it; `part.key` changes one part."""
        table = self.to_dict()
        targets = _targets(table)
        for key, value in changes.items():
            if key not in targets:
                alike = [known for known in targets if known.count(".") == min(key.count("."), 2)]
                raise unknown(f"setting for the recipe {self.name}:", key, alike)
            for part in targets[key]:
                part[key.rsplit(".", 1)[-1]] = value
        return Recipe.from_dict(table)

    def with_encoder(self, encoder: str) -> "Recipe":
        if not self.encoders:
            raise RecipeError(f"The recipe {self.name} uses no encoder. Leave out --encoder, or use --recipe best.")
        return self.changed({"encoder": encoder})

    def with_support(self) -> "Recipe":
        """Make sure of a memory of cases on n-grams, which familiarity, `explain` and `add` rely on.

        A recipe that has none gets the default recipe's growable members, without a vote.
        """
        kinds = [(member.head, self.representations[member.on].kind) for member in self.members.values()]
        if ("neighbours", "ngrams") in kinds:
            return self
        heads = ("centroid", "bayes", "neighbours", "names")
        members = {f"{_SUPPORT}-{head}": settings.HEADS[head](head, _SUPPORT, weight=0.0) for head in heads}
        representations = self.representations | {_SUPPORT: settings.Ngrams()}
        return replace(self, representations=representations, members=self.members | members)


def _targets(table: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """For each way to spell a setting, the parts of the recipe's table that it changes."""
    parts = {f"{group}.{name}": part for group in ("representations", "members") for name, part in table[group].items()}
    targets: dict[str, list[dict[str, Any]]] = {}
    for path, part in (parts | {"blend": table["blend"], "validation": table["validation"]}).items():
        for key in part:
            for spelling in {key, f"{path}.{key}", f"{path.split('.', 1)[-1]}.{key}"}:
                targets.setdefault(spelling, []).append(part)
    return targets


def _parts(table: Mapping[str, Any], group: str, selector: str, kinds: Mapping[str, type[Any]]) -> dict[str, Any]:
    parts = {}
    for name, part in table_of(table.get(group, {}), group).items():
        kind = table_of(part, f"{group}.{name}").get(selector)
        if not isinstance(kind, str) or kind not in kinds:
            raise unknown(f"{selector} in [{group}.{name}]:", kind, kinds)
        parts[name] = build(kinds[kind], part, f"{group}.{name}")
    return parts


def names() -> list[str]:
    return sorted(
        (path.stem for path in _BUILTIN.glob("*.toml")), key=lambda name: (name != "fast", name != "best", name)
    )


def load(recipe: "str | os.PathLike[str] | Recipe", _seen: tuple[Path, ...] = ()) -> Recipe:
    """A built-in recipe by its name, or a TOML file, which may extend another and `[set]` its settings."""
    if isinstance(recipe, Recipe):
        return recipe
    path = Path(recipe)
    if path.suffix.lower() != ".toml":
        if str(recipe) not in names():
            raise unknown("recipe", str(recipe), names())
        path = _BUILTIN / f"{recipe}.toml"
    if path.resolve() in _seen:
        raise RecipeError(f"{path.name} extends itself. Make it extend a built-in recipe or another file.")
    table = {"name": path.stem} | read_toml(path)
    changes = table_of(table.pop("set", {}), "set")
    if parent := str(table.pop("extends", "")):
        origin = path.parent / parent if parent.endswith(".toml") else parent
        table = _merged(load(origin, (*_seen, path.resolve())).to_dict(), table)
    return Recipe.from_dict(table).changed(changes)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """`changes` laid over `base`. A table set to false is taken out."""
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(base.get(key), dict) and value is False:
            del merged[key]
        else:
            merged[key] = (
                _merged(base[key], value) if isinstance(base.get(key), dict) and isinstance(value, dict) else value
            )
    return merged


def parse_setting(assignment: str) -> tuple[str, Any]:
    """Read KEY=VALUE. The value is TOML where it can be, a list where it has commas, and else text."""
    key, equals, text = assignment.partition("=")
    if not equals:
        raise RecipeError(f"--set takes KEY=VALUE, such as epochs=3, not {assignment!r}.")

    def value_of(piece: str) -> Any:
        try:
            return tomllib.loads(f"value = {piece}")["value"]
        except tomllib.TOMLDecodeError:
            return [value_of(item.strip()) for item in piece.split(",")] if "," in piece else piece

    return key.strip(), value_of(text)
