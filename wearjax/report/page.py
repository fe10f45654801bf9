"""report.html."""

from html import escape
from typing import Any


def results_page(*, title: str, rows: list[dict[str, Any]], **_: Any) -> str:
    lines = "".join(f"<li>{escape(str(row))}" for row in rows)
    return f'<!doctype html><meta charset="utf-8"><h1>{escape(title)}</h1><ul>{lines}</ul>'
