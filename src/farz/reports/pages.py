"""Self-contained HTML pages: nothing in them is fetched from a network."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from farz.wording import counted, p_value, signed


def render(template: str, **content: Any) -> str:
    pages = Environment(
        loader=PackageLoader("farz.reports"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    pages.filters["score"] = lambda value: "–" if value is None else f"{value:.2f}"
    pages.filters["percent"] = lambda value: "–" if value is None else f"{value:.0%}"
    pages.filters |= {"count": "{:,}".format, "counted": counted, "signed": signed, "p_value": p_value}
    return pages.get_template(template).render(plotly=Markup(get_plotlyjs()), **content)
