"""Renders a self-contained page. A template extends base.html and fills its `content` block."""

import functools
import math
from typing import Any

import jinja2


@functools.cache
def environment() -> jinja2.Environment:
    """Escapes every value. `environment().from_string(...)` can extend base.html too."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("wearjax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["number"] = number
    return templates


def render_page(template: str, *, title: str, **context: Any) -> str:
    return environment().get_template(template).render(title=title, **context)


def number(value: Any, digits: int = 3) -> str:
    """A float to `digits` significant digits, but never in powers of ten; None as a dash."""
    if value is None:
        return "–"
    if not isinstance(value, float) or not math.isfinite(value):
        return str(value)
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value) or 1)))
    text = f"{value:.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text
