"""From labels as people keep them to classes: several in one cell, many spellings of one, and -1 for none."""

import logging
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from farz.data.label_cells import Labels
from farz.data.labels import Classes, class_key, tidy

log = logging.getLogger(__name__)
_SEPARATOR = re.compile(r"[,،] ?و|[|,،;؛/+#\n]| [-&] | و")
_ALSO_IN_NAMES = {"/", "+", " - ", " & ", " و"}
_BAR = "|"
"""The one separator that is not also used inside names."""
_CONJUNCTION = re.compile(r"(?:and|or|&|و|أو) ", re.IGNORECASE)
_MOST_PIECES = 12
_ROWS_OF_A_CLASS = 5
"""A cell that recurs this often may be a class's name, although it has a separator."""
_NO_LABEL = "-1"
_SHOWN_WORDS, _SHOWN_GROUPS = 6, 10


@dataclass(frozen=True)
class LabelMatching:
    classes_of: dict[str, Labels]
    """For each label as it was written, the classes that it stands for."""
    spellings: list[list[str]]
    """Each class that is written in more than one way, with its chosen spelling first."""

    @classmethod
    def of(cls, rows: Iterable[Labels], known: Classes | None = None, listed: Sequence[str] = ()) -> "LabelMatching":
        """The `known` classes keep their spelling. The `listed` ones only help to tell a list from a name."""
        known, counts = known or Classes([], []), Counter(chain.from_iterable(rows))
        parts = _Splitter(counts, known, listed).parts()
        if _NO_LABEL in counts and known.find(_NO_LABEL) < 0 and not _is_a_scale(counts):
            parts[_NO_LABEL] = ()
        part_counts = Counter[str]()
        for label, count in counts.items():
            part_counts.update(dict.fromkeys(parts[label], count))
        chosen = _chosen_spellings(part_counts, known)
        others = defaultdict(list)
        for spelling, label in chosen.items():
            if spelling != label:
                others[label].append(spelling)
        return cls(
            {label: tuple(chosen[part] for part in parts[label]) for label in counts},
            [[label, *spellings] for label, spellings in others.items()],
        )

    def apply(self, rows: list[Labels]) -> list[Labels]:
        matched = {
            labels: tuple(dict.fromkeys(chain.from_iterable(self.classes_of[label] for label in labels)))
            for labels in set(rows)
        }
        return [matched[labels] for labels in rows]

    def tell(self, rows: list[Labels], source: str) -> None:
        if n_lists := sum(any(len(self.classes_of[label]) > 1 for label in labels) for labels in rows):
            log.info("%s: rows that list several classes in one cell, each of which counts: %d.", source, n_lists)
        if self.classes_of.get(_NO_LABEL) and self.classes_of.keys() == {_NO_LABEL, "0", "1"}:
            log.warning("%s: -1 is taken for a class, beside 0 and 1. If it means no label, empty those cells.", source)
        if self.classes_of.get(_NO_LABEL) == ():
            log.warning(
                "%s: -1 is taken for no label. Rows that have it: %d.", source, sum(_NO_LABEL in row for row in rows)
            )
        # A label as long as a sentence may be a piece of a patient's text.
        short = [group for group in self.spellings if len(group[0].split()) <= _SHOWN_WORDS]
        for label, *spellings in short[:_SHOWN_GROUPS]:
            log.info("%s: %s is read as %r.", source, " or ".join(map(repr, spellings)), label)
        if n_more := len(self.spellings) - len(short[:_SHOWN_GROUPS]):
            log.info("%s: %d more classes have several spellings. `farz check` lists them.", source, n_more)


def _is_a_scale(labels: Iterable[str]) -> bool:
    """Whether -1 is a value like the others, as it is beside +1, or beside -2."""
    others = set(labels) - {_NO_LABEL}
    is_of_signs = not others.isdisjoint({"1", "+1"}) and others <= {"0", "1", "+1"}
    return is_of_signs or any(re.fullmatch(r"-\d+", label) for label in others)


def _chosen_spellings(counts: Counter[str], known: Classes) -> dict[str, str]:
    """A known class's own, or else the commonest. Of equally common ones it is the first, or the plain number."""
    by_key = {class_key(name): name for name in known.names if name}
    by_key |= {class_key(label): str(label) for label in known.labels}
    for label in sorted(counts, key=lambda label: (-counts[label], len(label) * (not any(map(str.isalpha, label))))):
        by_key.setdefault(class_key(label), label)
    return {label: label if known.find(label) >= 0 else by_key[class_key(label)] for label in counts}


class _Splitter:
    """A cell is a list if its parts are classes by themselves. So "Ear, nose, and throat" stays one class."""

    def __init__(self, counts: Counter[str], known: Classes, listed: Sequence[str]) -> None:
        self.counts = counts
        names = [*known.labels, *filter(None, known.names), *listed]
        self.sizes: dict[str, float] = dict.fromkeys(map(class_key, names), math.inf)
        """By its key, how many rows each class has to itself."""
        self.separators_in_use: set[str] = set()

    def parts(self) -> dict[str, Labels]:
        parts: dict[str, Labels] = {}
        # The shorter cells come first, since a longer one may list them.
        for label in sorted(self.counts, key=lambda label: len(_SEPARATOR.findall(label))):
            if listed := self._known_parts(label):
                parts[label] = listed
            else:
                self.sizes[class_key(label)] = self.sizes.get(class_key(label), 0) + self.counts[label]
        for label in self.counts:
            if label not in parts:
                parts[label] = self._partly_known_parts(label) or (" ".join(label.split()),)
        return parts

    def _size(self, text: str) -> float:
        return self.sizes.get(class_key(text), 0)

    def _known_parts(self, label: str) -> Labels:
        if self._size(label) == math.inf or not 0 < len(_SEPARATOR.findall(label)) < _MOST_PIECES:
            return ()
        parts, separators = self._cut(label)
        count = self.counts[label]
        is_common = count >= _ROWS_OF_A_CLASS and (
            "/" not in separators or count > min(map(self._size, parts), default=0)
        )
        if not parts or (separators <= _ALSO_IN_NAMES and is_common):
            return ()
        self.separators_in_use |= separators - _ALSO_IN_NAMES
        return parts

    def _cut(self, text: str) -> tuple[Labels, set[str]]:
        """Known classes that make up the text, the longest first, and the separators between them."""
        for separator in reversed(list(_SEPARATOR.finditer(text))):
            first = tidy(text[: separator.start()])
            if not (first and self._size(first)):
                continue
            # The و of ", و" may also begin the next class's name.
            for rest in dict.fromkeys([text[separator.end() :], text[separator.start() + 1 :]]):
                mark, last = separator[0][0] if separator[0][0] in ",،" else separator[0], tidy(rest.rstrip(",،;؛| "))
                if last and self._size(last) and not _SEPARATOR.match(last):
                    return (first, last), {mark}
                if last and rest == text[separator.end() :] and (cut := self._cut(rest))[0]:
                    return (first, *cut[0]), {mark} | cut[1]
        return (), set()

    def _partly_known_parts(self, label: str) -> Labels:
        """A rare class may occur only in lists, which is clear where the table has other lists like this one."""
        if self._size(label) == math.inf:
            return ()
        is_rare = self.counts[label] < _ROWS_OF_A_CLASS
        for separator in sorted((self.separators_in_use | {_BAR}) & set(label), key=lambda mark: (mark != _BAR, mark)):
            parts = tuple(filter(None, map(tidy, label.split(separator))))
            is_like_a_list = is_rare and any(map(self._size, parts)) and not any(map(_CONJUNCTION.match, parts))
            if len(parts) > 1 and (is_like_a_list or (separator == _BAR and _BAR in self.separators_in_use)):
                return parts
        return ()
