"""Cells on their way to a spreadsheet."""

from typing import Any


def as_text(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe. The rest is unchanged."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
