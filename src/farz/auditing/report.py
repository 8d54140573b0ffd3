"""The audit as one HTML page."""

from farz.auditing import plots
from farz.auditing.inspection import vector_map
from farz.auditing.results import Audit
from farz.auditing.scoring import AuditedRows
from farz.model.model import Model
from farz.reports.figures import dots_with_intervals
from farz.reports.pages import render


def audit_page(model: Model, audit: Audit, audited: AuditedRows, recipe_file: str) -> str:
    scores, mapped = audit.scores, vector_map(model, audited)
    slices = [(entry.slice, entry.accuracy, entry.accuracy_interval) for entry in audit.scored_slices]
    figures = {
        "long-tail": plots.long_tail(scores.per_class),
        "confusions": plots.confusions(audited),
        "reliability": plots.reliability(audit.reliability),
        "precision": plots.precision_by_share(scores, model.policy.precision),
        "entropy": plots.errors_by_entropy(audit.errors_by_entropy),
        "slices": dots_with_intervals(slices, "Accuracy (dotted: all rows)", scores.accuracy),
    }
    if mapped:
        figures["map"] = plots.vector_map(audited, *mapped, audit.quotes_text)
    if audit.history:
        figures["losses"], figures["validation"] = plots.training_curves(audit.history)
    if audit.against:
        changes = [(change.class_, change.difference, change.interval) for change in audit.against.classes]
        figures["against"] = dots_with_intervals(changes, "F1 of this model less the other's", 0)
    return render(
        "audit.html", figures=figures, mapped=len(mapped[0]) if mapped else 0, recipe_file=recipe_file, **audit
    )
