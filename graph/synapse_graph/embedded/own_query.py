"""A user's own Cypher, in a process of its own. This file is also the script of that process.

Some queries crash Ladybug, and some never look for an interrupt. A process can always be ended.
"""

import os
import pickle
import re
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from threading import Thread
from typing import Any

import ladybug

from synapse_common.errors import InputError, StoreError
from synapse_graph.embedded.database import open_database
from synapse_graph.store import ONLY_READS, RowStream

_ROWS_PER_MESSAGE = 1_000
_MODE = re.compile(r"(?i)\s*(EXPLAIN|PROFILE)\s|")
_WRONG_ROWS = (
    "The embedded engine gives wrong rows when it filters an edge and then follows another. "
    "Test the edge after the whole pattern, as in: MATCH ... WITH * WHERE edge.weight >= 2"
)


def stream(path: Path, text: str, parameters: Mapping[str, Any]) -> RowStream:
    """As `GraphStore.stream`, on the database at `path`."""
    request = pickle.dumps((path, text, dict(parameters)))
    with subprocess.Popen(
        [sys.executable, "-P", __file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    ) as engine:
        assert engine.stdin and engine.stdout
        try:
            engine.stdin.write(request)
            engine.stdin.flush()
            while rows := pickle.load(engine.stdout):
                if isinstance(rows, str):
                    raise InputError(rows)
                yield from rows
        except (EOFError, pickle.UnpicklingError, BrokenPipeError) as error:
            raise StoreError(
                f"The embedded engine crashed on this query (status {engine.wait()}), as a SKIP "
                "far past the last row can make it do. The graph is unharmed."
            ) from error
        finally:
            engine.kill()


def _batches(path: Path, text: str, parameters: dict[str, Any]) -> Iterator[list[Any]]:
    connection = ladybug.Connection(open_database(path, read_only=True))
    statement = ladybug.PreparedStatement(connection, text, parameters)  # takes one alone
    if not statement.is_success():
        raise RuntimeError(statement.get_error_message())
    # A read-only database refuses writes, but still runs COPY TO, EXPORT and INSTALL, and is
    # ruined by CHECKPOINT. In the engine's grammar, none of those can follow a clause of a query.
    as_clauses = _MODE.sub("UNWIND [0] AS _first ", text, count=1)
    if not ladybug.PreparedStatement(connection, as_clauses, parameters).is_success():
        raise RuntimeError(ONLY_READS)
    if _filters_between_edges(connection, text, parameters):
        raise RuntimeError(_WRONG_ROWS)
    result: Any = connection.execute(statement, parameters)
    yield [result.get_column_names()]
    while rows := result.get_n(_ROWS_PER_MESSAGE):
        yield _plain(rows)


def _filters_between_edges(connection: Any, text: str, parameters: dict[str, Any]) -> bool:
    """Ladybug 0.22 loses and invents rows where a filter lies between two scans of edges."""
    explain = ladybug.PreparedStatement(
        connection, _MODE.sub("EXPLAIN ", text, count=1), parameters
    )
    [[drawing]] = connection.execute(explain, parameters).get_all()
    steps = sorted(re.findall(r"([A-Z_]+)\[(\d+)\]", drawing), key=lambda step: int(step[1]))
    plan = " ".join(name for name, _ in steps)
    return bool(re.search("SCAN_REL_TABLE (FILTER )+SCAN_REL_TABLE", plan))


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, Decimal):  # as is any sum of integers
        return int(value) if value == value.to_integral() else float(value)
    if not isinstance(value, dict):
        return value
    if "_RELS" in value:
        nodes, edges = _plain(value["_NODES"]), _plain(value["_RELS"])
        # A relationship of several steps lacks the nodes at its ends.
        return {"nodes": nodes, "edges": edges} if len(nodes) > len(edges) else edges
    hidden = ("_ID", "_LABEL", "_SRC", "_DST")
    return {key: _plain(item) for key, item in value.items() if key not in hidden}


def _one_line(error: Exception) -> str:
    said = str(error).partition("\n")[0]  # the rest points at the place
    if said in (ONLY_READS, _WRONG_ROWS):
        return said
    if "read-only" in said:
        return ONLY_READS
    if "multiple statements" in said:
        return "Give one statement at a time."
    return f"The query failed. {said}"


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to act on
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash would leave a core file
    request = pickle.load(sys.stdin.buffer)
    Thread(target=lambda: (sys.stdin.read(), os._exit(1))).start()  # so it ends with its parent

    def send(message: object) -> None:
        sys.stdout.buffer.write(pickle.dumps(message))
        sys.stdout.flush()

    try:
        for batch in _batches(*request):
            send(batch)
        send(None)
    except Exception as error:
        send(_one_line(error))
    finally:
        os._exit(0)


if __name__ == "__main__":
    _serve()
