"""Tables as LaTeX, with booktabs, and as Markdown. Users' text stays text in both."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence

from synapse.evaluation.report.cells import MARKS, Cell, Marked, PValue, Score, Table, show

_LINE = 68  # characters that fit across an article's page
_SHRUNK_LINE = 120  # and that are still legible if it is shrunk
_ROWS = 36  # that fit down it
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[*`"},  # which \\ or a ligature would take for its own
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"},
}
_OPENING = r"""% Needs \usepackage{booktabs}. With graphicx too, a wide table is shrunk to the line.
\providecommand{\resizebox}[3]{#3}
"""
_SIGNS = {"-": "$-$", "+": "$+$", "<": "$<$", "±": r"$\pm$"}
_NEW_LINE = r" \\ "
_GREEK = re.compile(r"GREEK SMALL LETTER (?!OMICRON)(\w+)")


def latex(tables: Sequence[Table]) -> str:
    """For ``\\input``. A table that is too large for a page goes on in further ones."""
    floats = [
        _float(table, columns, rows, is_first=not at and not rows.start)
        for table in tables
        for at, columns in enumerate(_columns_that_fit(table))
        for rows in (
            range(len(table.rows))[n : n + _ROWS] for n in range(0, len(table.rows), _ROWS)
        )
    ]
    return "\n".join([_OPENING, *floats])


def markdown(opening: Sequence[str], tables: Sequence[Table], method: str) -> str:
    blocks = list(map(_markdown_text, opening))
    for table in tables:
        rules = [":--" if table.is_text(at) else "--:" for at in range(len(table.header))]
        rows = [map(_markdown_text, table.header), rules]
        rows += [map(_markdown_cell, row) for row in table.rows]
        grid = "\n".join(f"| {' | '.join(cells)} |" for cells in rows)
        blocks += [f"## {_markdown_text(table.title)}", grid, _markdown_text(table.note)]
    return "\n\n".join(filter(None, [*blocks, "## Method", _markdown_text(method)])) + "\n"


def _columns_that_fit(table: Table) -> Iterator[list[int]]:
    """Each part repeats the columns of text that the table begins with."""
    count = len(table.header)
    leading = list(range(next((at for at in range(count) if not table.is_text(at)), count)))
    part = leading.copy()
    for at in range(len(leading), count):
        if part != leading and _width(table, [*part, at]) > _SHRUNK_LINE:
            yield part
            part = leading.copy()
        part.append(at)
    yield part


def _width(table: Table, columns: Sequence[int]) -> int:
    """In characters. Headers are mostly capitals, which are wider."""
    return sum(
        max(
            *(3 + len(line) for line in _header_lines(table.header[at])),
            *(2 + len(show(row[at])) for row in table.rows),
        )
        for at in columns
    )


def _header_lines(name: str) -> list[str]:
    if " [" in name:
        return re.split(r" (?=\[)", name, maxsplit=1)
    return textwrap.wrap(name, 14, break_long_words=False, break_on_hyphens=False) or [""]


def _float(table: Table, columns: Sequence[int], rows: range, is_first: bool) -> str:
    note = table.note.replace(MARKS, "A star marks")
    caption = f"{table.title}. {note}" if is_first else f"{table.title}, continued."
    alignment = "".join("l" if table.is_text(at) else "r" for at in columns)
    header = [
        f"\\shortstack[{side}]{{{_NEW_LINE.join(lines)}}}" if len(lines) > 1 else lines[0]
        for at, side in zip(columns, alignment, strict=True)
        for lines in [list(map(_latex_text, _header_lines(table.header[at])))]
    ]
    body = []
    for at in rows:
        body += ["\\midrule"] * (at in (rows.start, len(table.rows) - table.footer))
        body.append(" & ".join(_latex_cell(table.rows[at][c]) for c in columns) + _NEW_LINE)
    grid = "\n".join(
        [
            *(f"\\begin{{tabular}}{{{alignment}}}", "\\toprule", " & ".join(header) + _NEW_LINE),
            *(*body, "\\bottomrule", "\\end{tabular}"),
        ]
    )
    if _width(table, columns) > _LINE:
        grid = f"\\resizebox{{\\linewidth}}{{!}}{{%\n{grid}}}"
    return (
        f"\\begin{{table}}[htbp]\n\\centering\\small\n\\caption{{{_latex_text(caption.strip())}}}\n"
        f"\\smallskip\n{grid}\n\\end{{table}}\n"
    )


def _latex_cell(cell: Cell) -> str:
    if isinstance(cell, Marked):
        return _latex_cell(cell.score) + "\\rlap{$^*$}" * (cell.gain.verdict != "unclear")
    if isinstance(cell, str):
        return _latex_text(cell)
    number = re.sub("[-+±<]", lambda sign: _SIGNS[sign[0]], show(cell))
    return f"\\textbf{{{number}}}" if isinstance(cell, Score) and cell.is_best else number


def _latex_text(text: str) -> str:
    def escaped(letter: str) -> str:
        if greek := _GREEK.fullmatch(unicodedata.name(letter, "")):
            return f"$\\{greek[1].lower().replace('lamda', 'lambda')}$"
        return _LATEX.get(letter, letter if letter.isprintable() else " ")

    return re.sub("-(?=-)", "-{}", "".join(map(escaped, text)))


def _markdown_cell(cell: Cell) -> str:
    score = cell.score if isinstance(cell, Marked) else cell
    text = _markdown_text(show(cell)) if isinstance(cell, str | PValue) else show(cell)
    return f"**{text}**" if isinstance(score, Score) and score.is_best else text


def _markdown_text(text: str) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", printable)
