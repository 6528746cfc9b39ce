"""Tables on standard output."""

import sys
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from synapse.evaluation.gains import Gain
from synapse.evaluation.report.cells import Cell, Marked, Table, show

_COLOURS = {"better": "green", "worse": "red", "unclear": ""}
_SHORT = 24  # a first column up to this wide is never folded
_ENDS = 5  # rows shown from each end of a ranked table


def print_tables(headline: str, tables: Iterable[Table], footer: str, conclusion: str = "") -> None:
    console = Console(file=getattr(sys.stdout, "unguarded", sys.stdout), highlight=False)
    if not console.is_terminal:
        console.width = 200
    if conclusion:
        console.print(_text(conclusion), style="bold", soft_wrap=True, end="\n\n")
    console.print(_text(headline), soft_wrap=True)
    for table in tables:
        console.print("\n", _text(table.title), sep="", style="bold")
        if table.rows:
            console.print(_grid(table))
        if table.note:
            console.print(_text(table.note), soft_wrap=True)
    console.print("\n", _text(footer), sep="", style="dim", soft_wrap=True)


def _grid(table: Table) -> RichTable:
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column, name in enumerate(table.header):
        grid.add_column(
            _text(name),
            justify="left" if table.is_text(column) else "right",
            overflow="fold",
            no_wrap=not column and all(len(show(row[0])) <= _SHORT for row in table.rows),
        )
    rows = table.rows
    if table.ranked and (hidden := len(rows) - 2 * _ENDS) > 1:
        rows = [*rows[:_ENDS], [f"({hidden:,} more)"], *rows[-_ENDS:]]
    for row in rows:
        grid.add_row(*map(_text, row))
    return grid


def _text(cell: Cell) -> Text:
    """Users' text never acts as markup or as an escape sequence."""
    gain = cell.gain if isinstance(cell, Marked) else cell
    printable = "".join(letter if letter.isprintable() else " " for letter in show(cell))
    return Text(printable, _COLOURS[gain.verdict] if isinstance(gain, Gain) else "")
