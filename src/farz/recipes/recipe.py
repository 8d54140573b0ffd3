"""A recipe, checked, and how its settings are changed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from farz.components import registry
from farz.components.base import Component, Head, HeadSettings, Representation, RepresentationSettings, Settings, Trait
from farz.components.capabilities import SupportsFinetuning, SupportsNearestCases
from farz.errors import RecipeError, unknown_name
from farz.recipes.policy import Policy
from farz.settings import NonNegativeInt, PositiveInt, Share, build, expect_table

_TOP_LEVEL_KEYS = ("name", "description", "representations", "members", "blend", "validation", "policy")


class BlendSettings(Settings, frozen=True, kw_only=True):
    method: Literal["learned", "mix", "stack"] = "learned"
    alpha: list[Share] = []


class ValidationSettings(Settings, frozen=True, kw_only=True):
    folds: Annotated[int, Meta(ge=2)] = 5
    held_out_folds: NonNegativeInt = 0
    enough_rows: PositiveInt = 30_000


@dataclass(frozen=True)
class Recipe:
    name: str
    description: str
    representations: dict[str, Any]
    """Each representation's settings, by the name that members refer to."""
    members: dict[str, Any]
    """Each member's settings. A member is a head on a representation."""
    blend: BlendSettings
    validation: ValidationSettings
    policy: Policy = field(default_factory=Policy)

    @classmethod
    def from_dict(cls, table: Mapping[str, Any]) -> "Recipe":
        for key in table:
            if key not in _TOP_LEVEL_KEYS:
                raise unknown_name("key in the recipe:", key, (*_TOP_LEVEL_KEYS, "extends", "set"))
        return cls(
            str(table.get("name", "custom")),
            str(table.get("description", "")),
            _component_settings(table, "representations", "kind", registry.representation_class),
            _component_settings(table, "members", "head", registry.head_class),
            build(BlendSettings, table.get("blend", {}), "blend"),
            build(ValidationSettings, table.get("validation", {}), "validation"),
            Policy.from_dict(table.get("policy", {})),
        )

    def __post_init__(self) -> None:
        if not self.voters:
            raise RecipeError('The recipe has no member with a weight. Add one, or start from extends = "fast".')
        if self.blend.alpha and (self.blend.method != "mix" or len(self.voters) != 2):
            raise RecipeError('alpha mixes exactly two members, with method = "mix". Use their weights instead.')
        for name, member in self.members.items():
            if member.on not in self.representations:
                raise unknown_name(f"representation in members.{name}.on:", member.on, self.representations)
            for trait in set(self.head_class(name).needs(member)) - self.traits(member.on):
                raise RecipeError(
                    f"members.{name}: this {member.head} head needs {trait.value}, which the representation "
                    f"{member.on!r} does not give. Put it on another representation, or if that one is yours "
                    f"and does give them, return {trait} from its `traits`."
                )

    def to_dict(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)

    def head_class(self, member: str) -> type[Head]:
        return registry.head_class(self.members[member].head)

    def representation_class(self, representation: str) -> type[Representation]:
        return registry.representation_class(self.representations[representation].kind)

    def traits(self, representation: str) -> set[Trait]:
        return set(self.representation_class(representation).traits(self.representations[representation]))

    def members_on(self, representation: str) -> dict[str, HeadSettings]:
        return {name: member for name, member in self.members.items() if member.on == representation}

    @property
    def used_representations(self) -> dict[str, RepresentationSettings]:
        """The representations that some member reads. Any other is not trained."""
        return {name: settings for name, settings in self.representations.items() if self.members_on(name)}

    @property
    def components(self) -> list[tuple[type[Component], Any]]:
        """The class and the settings of each representation in use, and of each member."""
        return [
            *((self.representation_class(name), settings) for name, settings in self.used_representations.items()),
            *((self.head_class(name), settings) for name, settings in self.members.items()),
        ]

    @property
    def outside_components(self) -> list[str]:
        """The names of the components that are not built in."""
        kinds = [settings.kind for settings in self.representations.values()]
        heads = [member.head for member in self.members.values()]
        return [name for name in dict.fromkeys(kinds + heads) if name not in registry.BUILT_IN]

    @property
    def voters(self) -> list[str]:
        """The members that take part in the blend."""
        return [name for name, member in self.members.items() if member.weight]

    @property
    def voters_without_retrieval(self) -> list[str]:
        """The voters that do not look up cases, or all of them if that would leave none."""
        others = [name for name in self.voters if not issubclass(self.head_class(name), SupportsNearestCases)]
        return others or self.voters

    @property
    def encoders(self) -> dict[str, Any]:
        """The representations that name a pretrained encoder, which `--encoder` replaces."""
        return {name: settings for name, settings in self.representations.items() if hasattr(settings, "encoder")}

    @property
    def knowledge_files(self) -> dict[str, list[str]]:
        """The user's tables of each representation that takes any, which `--knowledge` adds to."""
        names = [name for name in self.used_representations if Trait.SPECIALTIES in self.traits(name)]
        return {name: self.representations[name].files for name in names}

    @property
    def finetuned(self) -> dict[str, Any]:
        return {
            name: settings
            for name, settings in self.used_representations.items()
            if issubclass(self.representation_class(name), SupportsFinetuning)
        }

    @property
    def is_heavy(self) -> bool:
        return any(self.representation_class(name).is_heavy for name in self.used_representations)

    @property
    def takes_own_vectors(self) -> bool:
        return any(self.representation_class(name).reads_own_vectors for name in self.used_representations)

    def has_setting(self, key: str) -> bool:
        return key in _tables_by_spelling(self.to_dict())

    def values_of(self, key: str) -> list[Any]:
        """In each part that has the setting."""
        return [settings[key.rpartition(".")[2]] for settings in _tables_by_spelling(self.to_dict()).get(key, [])]

    def changed(self, changes: Mapping[str, Any]) -> "Recipe":
        """Apply settings. A bare key changes every part that has it; `PART.KEY` changes one part."""
        table = self.to_dict()
        tables_by_spelling = _tables_by_spelling(table)
        for key, value in sorted(changes.items(), key=lambda change: not str(change[0]).endswith("encoder")):
            if key not in tables_by_spelling:
                n_dots = min(str(key).count("."), 2)
                alike = [spelling for spelling in tables_by_spelling if spelling.count(".") == n_dots]
                raise unknown_name(f"setting for the recipe {self.name}:", key, alike)
            for settings in tables_by_spelling[key]:
                _change(settings, key.rpartition(".")[2], value)
        return Recipe.from_dict(table)

    def with_encoder(self, encoder: object) -> "Recipe":
        if not self.encoders:
            raise RecipeError(f"The recipe {self.name} uses no encoder. Leave out --encoder, or use --recipe best.")
        return self.changed({"encoder": encoder})

    def with_knowledge(self, files: list[str]) -> "Recipe":
        if not self.knowledge_files:
            raise RecipeError(f"The recipe {self.name} uses no knowledge. Leave out --knowledge, or use --recipe fast.")
        earlier = self.knowledge_files.items()
        return self.changed({f"representations.{name}.files": [*before, *files] for name, before in earlier})


def _change(settings: dict[str, Any], name: str, value: Any) -> None:
    """What was taken from one encoder does not hold for another, and what the user states is no longer taken."""
    taken = settings.get("from_encoder")
    if taken is not None and name == "encoder" and value != settings[name]:
        for stale in (*taken, "revision"):
            settings.pop(stale, None)
        settings["from_encoder"] = []
    elif taken:
        settings["from_encoder"] = [other for other in taken if other != name]
    settings[name] = value


def _tables_by_spelling(table: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """For each way to spell a setting (`penalty`, `linear.penalty`, `members.linear.penalty`), the tables it is in."""
    tables_by_path = {"blend": table["blend"], "validation": table["validation"]}
    for section in ("representations", "members"):
        tables_by_path |= {f"{section}.{name}": settings for name, settings in table[section].items()}
    tables_by_spelling: dict[str, list[dict[str, Any]]] = {}
    for path, settings in tables_by_path.items():
        short_path = path.split(".", 1)[-1]
        for key in settings:
            for spelling in {key, f"{short_path}.{key}", f"{path}.{key}"}:
                tables_by_spelling.setdefault(spelling, []).append(settings)
    return tables_by_spelling


def _component_settings(
    table: Mapping[str, Any], section: str, name_key: str, find_class: Callable[[str], type[Component]]
) -> dict[str, Any]:
    """The settings of each entry in a section. `name_key` is the key under which an entry names its component."""
    settings = {}
    for name, entry in expect_table(table.get(section, {}), section).items():
        where = f"{section}.{name}"
        component = expect_table(entry, where).get(name_key)
        if not isinstance(component, str):
            raise RecipeError(f'[{where}] must name its component. Add {name_key} = "..." to it.')
        settings[name] = build(find_class(component).Settings, entry, where)
    return settings
