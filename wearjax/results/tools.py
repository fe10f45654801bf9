"""Rows gathered by tool."""

from collections.abc import Sequence
from typing import Any

from wearjax.results.rows import Row
from wearjax.wear.verdict import Limits


def follow_tools(rows: Sequence[Row], limits: Limits) -> list[Any]:
    return []


def tool_row(tool: Any) -> Row:
    return {}
