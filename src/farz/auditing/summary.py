"""The few sentences that sum up an audit."""

from collections.abc import Iterator

from farz.auditing.results import WEAK_F1, Findings, ScoredSlice
from farz.auditing.slices import ANSWERS_CUT
from farz.metrics.scores import SIGNIFICANCE
from farz.wording import counted, p_value

_NOTABLE_GAP = 0.05
"""A smaller gap between the head's and the tail's macro-F1 is not worth a sentence."""
_MIN_SLICE_ROWS = 30
"""A smaller slice says too little to be singled out."""
_SURE_SUSPECT = 0.9
"""A suspected label is counted in the summary from this probability of another class."""


def summarise(findings: Findings) -> list[str]:
    return [*_about_decisions(findings), *_about_classes(findings), *_about_texts(findings)]


def _named(name: object) -> str:
    return f"“\u2068{name}\u2069”"  # isolated, so that an Arabic name keeps its place in an English sentence


def _about_decisions(findings: Findings) -> Iterator[str]:
    if (against := findings.against) and against.may_rest_on_erased:
        yield (
            f"There is no verdict against {_named(against.model)}. Macro-F1 differs by {against}, but that could come "
            "from cases that the leading model learned before they were erased. Train it again without them."
        )
    elif against:
        verdict = "better than" if against.difference > 0 else "worse than"
        yield (
            f"This model is {verdict if against.is_significant else 'not clearly different from'} "
            f"{_named(against.model)}: macro-F1 differs by {against}, {p_value(against.p_value)}."
        )
    scores = findings.scores
    if scores.automatic_precision is None:
        yield "No question is decided automatically: all of them go to a person."
    else:
        yield (
            f"The model decides {scores.automatic_share:.0%} of the questions alone and is right on "
            f"{scores.automatic_precision:.0%} of those, against a target of {findings.model.target_precision:.0%}. "
            "The rest go to a person."
        )


def _about_classes(findings: Findings) -> Iterator[str]:
    bands = findings.scores.bands
    head, tail = bands["head"].macro_f1, bands["tail"].macro_f1
    if head is not None and tail is not None and head - tail > _NOTABLE_GAP:
        yield f"Rare classes lag: their macro-F1 is {tail:.2f}, against {head:.2f} for the common ones."
    if weak := findings.weak_classes:
        largest, n_classes = max(weak, key=lambda score: score.rows), sum(band.classes for band in bands.values())
        yield (
            f"F1 is under {WEAK_F1:.2f} in {len(weak)} of {counted(n_classes, 'class')}. "
            f"The largest of them is {_named(largest.name or largest.label)}, "
            f"trained on {counted(largest.train_rows, 'row')}."
        )
    if findings.confusions:
        worst = findings.confusions[0]
        yield f"The costliest mix-up sends {worst.share:.0%} of {_named(worst.label)} to {_named(worst.predicted)}."


def _chance_of_gap(entry: ScoredSlice, n_rows: int) -> float:
    """Fisher's exact test: how often as many rows, drawn at random, would have so few right."""
    from scipy.stats import hypergeom

    n_right = round(entry.accuracy * entry.rows)
    n_right_elsewhere = round((entry.accuracy_elsewhere or 0) * (n_rows - entry.rows))
    return float(hypergeom.cdf(n_right, n_rows, n_right + n_right_elsewhere, entry.rows))


def _about_texts(findings: Findings) -> Iterator[str]:
    slices = {entry.slice: entry for entry in findings.scored_slices if entry.rows >= _MIN_SLICE_ROWS}
    if bare := slices.pop(ANSWERS_CUT, None):
        yield (
            "These scores use the doctors' answers. On the questions alone, as a platform first sees them, "
            f"macro-F1 is {bare.macro_f1:.2f}."
        )
    n_rows = findings.scores.rows
    clearly_weaker = [entry for entry in slices.values() if _chance_of_gap(entry, n_rows) < SIGNIFICANCE / len(slices)]
    if clearly_weaker:
        weakest = max(clearly_weaker, key=lambda entry: (entry.accuracy_elsewhere or 0) - entry.accuracy)
        yield (
            f"The weakest kind of text is “{weakest.slice}”: {weakest.accuracy:.0%} right, "
            f"against {weakest.accuracy_elsewhere:.0%} otherwise."
        )
    if n_sure := sum(suspect.suggested_probability >= _SURE_SUSPECT for suspect in findings.suspected_labels):
        yield (
            f"Labels worth a second look, where the model is at least {_SURE_SUSPECT:.0%} sure of another class: "
            f"{n_sure}."
        )
