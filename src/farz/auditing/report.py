"""Self-contained HTML reports: nothing in them is fetched from a network."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from farz.auditing import examples, plots
from farz.auditing.evidence import Evidence
from farz.comparison.tables import tables
from farz.model.model import Model


def _render(template: str, **content: Any) -> str:
    pages = Environment(
        loader=PackageLoader("farz.auditing"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    pages.filters["score"] = lambda value: "–" if value is None else f"{value:.2f}"
    pages.filters["percent"] = lambda value: "–" if value is None else f"{value:.0%}"
    pages.filters["count"] = "{:,}".format
    return pages.get_template(template).render(plotly=Markup(get_plotlyjs()), **content)


def _dots(
    rows: list[dict[str, Any]], name: str, value: str, bounds: str, title: str, reference: float | None = None
) -> plots.Figure:
    return plots.intervals(
        [one[name] for one in rows], [one[value] for one in rows], [one[bounds] for one in rows], title, reference
    )


def audit_page(model: Model, found: dict[str, Any], evidence: Evidence) -> str:
    scored, mapped = found["scores"], examples.vector_map(model, evidence)
    sliced = [one for one in found["slices"] if one["rows"]]
    figures = {
        "long-tail": plots.long_tail(scored["per_class"]),
        "confusions": plots.confusions(evidence),
        "reliability": plots.reliability(found["reliability"]),
        "precision": plots.precision_by_share(scored, model.policy.precision),
        "entropy": plots.errors_by_entropy(found["errors_by_entropy"]),
        "slices": _dots(
            sliced, "slice", "accuracy", "accuracy_interval", "Accuracy (dotted: all rows)", scored["accuracy"]
        ),
    }
    if mapped:
        figures["map"] = plots.vector_map(evidence, *mapped, found["quotes_text"])
    if found["history"]:
        figures["losses"], figures["validation"] = plots.training_curves(found["history"])
    if against := found["against"]:
        figures["against"] = _dots(
            against["classes"], "class", "difference", "interval", "F1 of this model less the other's", 0
        )
    return _render("audit.html", figures=figures, mapped=len(mapped[0]) if mapped else 0, **found)


def comparison_page(found: dict[str, Any]) -> str:
    results = found["results"]
    gaps = [{"recipe": row["recipe"]} | row["against_best"] for row in results[1:]]
    figures = {"scores": _dots(results, "recipe", "macro_f1", "interval", "Macro-F1")}
    if gaps:
        figures["gaps"] = _dots(gaps, "recipe", "difference", "interval", "Macro-F1 less the best's, paired", 0)
    return _render(
        "comparison.html",
        figures=figures,
        tables=tables(found),
        tied=[one["recipe"] for one in gaps if one["interval"][1] >= 0],
        **found,
    )
