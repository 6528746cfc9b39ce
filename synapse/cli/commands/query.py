import sys
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from synapse.errors import InputError

if TYPE_CHECKING:
    from synapse.knowledge.query import QueryRows

_ROWS_THAT_SET_WIDTHS = 200
_MAX_WIDTH = 60  # a longer cell is printed whole, and pushes its row along


def query(
    cypher: Annotated[
        str, Argument(help="One query, in single quotes if it has a $. With -, standard input.")
    ],
    parameters: Annotated[
        list[str] | None,
        Option("--param", "-p", metavar="NAME=VALUE", help="The value of $NAME: JSON, or text."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object a row.")] = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Run your own Cypher on the graph. It can only read.

    The schema is (:Concept {name})-[:AtLocation {weight, relation}]->(:Concept), with a type for
    each relation. A name is in lower case, with underscores for spaces.
    """
    from synapse.pipeline import Pipeline

    if as_json and as_csv:
        raise InputError("Give only one of --json and --csv.")
    if cypher.endswith((".cypher", ".cql")) and len(cypher.split()) == 1:
        raise InputError(f"{cypher} looks like a file. Give it as: synapse query - < {cypher}")
    values = dict(map(_parameter, parameters or ()))
    text = sys.stdin.buffer.read().decode("utf-8-sig", "replace") if cypher == "-" else cypher
    with Pipeline() as pipeline, pipeline.query(text, values) as rows:
        (_print_json if as_json else _print_csv if as_csv else _print_table)(rows)


def _parameter(given: str) -> tuple[str, Any]:
    import orjson

    name, equals, value = given.removeprefix("$").partition("=")
    if not equals:
        raise InputError(f"--param takes NAME=VALUE, such as word=dog, not {given!r:.60}.")
    try:
        return name, orjson.loads(value)
    except ValueError:
        if value.startswith(("[", "{")):
            raise InputError(f"""{name} is not JSON. Write a list as '["a", "b"]'.""") from None
        return name, value


def _json(value: Any) -> str:
    import orjson

    return orjson.dumps(value, default=str, option=orjson.OPT_NON_STR_KEYS).decode()


def _cell(value: Any) -> Any:
    return _json(value) if isinstance(value, list | dict | bool) else value


def _print_json(rows: "QueryRows") -> None:
    for row in rows:
        print(_json(row))


def _print_csv(rows: "QueryRows") -> None:
    import csv
    from itertools import chain

    from synapse_common.spreadsheets import as_text

    sys.stdout.write("\ufeff")  # without the mark, Excel misreads accents
    lines = chain([rows.columns], (row.values() for row in rows))
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerows([as_text(_cell(value)) for value in line] for line in lines)


def _print_table(rows: "QueryRows") -> None:
    from itertools import chain, islice

    from synapse.cli.render import printable
    from synapse_common.messages import say

    lines = (
        [printable("null" if value is None else _cell(value)) for value in line]
        for line in chain([rows.columns], (row.values() for row in rows))
    )
    first = list(islice(lines, _ROWS_THAT_SET_WIDTHS))
    widths = [min(max(map(len, column)), _MAX_WIDTH) for column in zip(*first, strict=True)]
    for line in chain(first, lines):
        print("  ".join(map(str.ljust, line, widths)).rstrip())
    if len(first) == 1:
        say("No rows. A concept's name is in lower case, with underscores for spaces.")
