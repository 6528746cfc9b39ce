"""One Ladybug database, on disk or in memory: its bulk load and queries."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from threading import Lock
from typing import TYPE_CHECKING, Any, Literal, cast

import ladybug

from synapse_common.errors import StoreError
from synapse_common.subprocesses import write_in_subprocess
from synapse_graph.queries import query_text
from synapse_graph.store import Rows

if TYPE_CHECKING:
    import polars as pl

DRAFT_PREFIX = ".building-"
_MAX_BYTES = 1 << 36  # address space to reserve: the default of 8 TiB fails under `ulimit -v`
_MEMORY = 1 << 31
_WORDS_WORTH_THREADS = 500
_BUILD_BYTES_PER_EDGE = 500

Step = tuple[str, Path]  # a table, and a file of rows for it


def open_database(path: Path | None, read_only: bool, memory: int = _MEMORY) -> ladybug.Database:
    return ladybug.Database(
        path, read_only=read_only, buffer_pool_size=memory, max_db_size=_MAX_BYTES
    )


class LadybugDatabase:
    """Closes when the last reference goes, so that a query in flight outlives a newer ingest."""

    def __init__(self, path: Path | None = None, *, read_only: bool = False, memory: int = _MEMORY):
        self._database = open_database(path, read_only, memory)
        self._serial = ladybug.Connection(self._database, num_threads=1)
        self._parallel = ladybug.Connection(self._database)
        self._prepared: dict[str, ladybug.PreparedStatement] = {}
        self._serial_lock = Lock()

    def fill(self, steps: Iterable[Step]) -> None:
        """Load `table_files`. Ladybug takes neither a table's name nor a file's as a parameter."""
        for table, file in steps:
            text = query_text("embedded/concepts" if table == "Concept" else "embedded/edges")
            path = file.as_posix().replace("\\", "\\\\").replace("'", "\\'")
            self._parallel.execute(Template(text).substitute(file=f"'{path}'", type=f"`{table}`"))

    def run(self, query: str, **parameters: Any) -> Rows:
        try:
            result = cast(ladybug.QueryResult, self._execute(_without_comments(query), parameters))
            return cast(Rows, result.get_all())
        except RuntimeError as error:
            raise StoreError(f"The embedded graph could not run {query}.cypher: {error}") from error

    def _execute(self, text: str, parameters: dict[str, Any]) -> object:
        if len(parameters.get("words", ())) >= _WORDS_WORTH_THREADS:
            return self._parallel.execute(text, parameters)
        if "trials" not in parameters:
            return self._serial.execute(text, parameters)
        # The hot path. Its parameters never change type (an integer's width would), so the driver
        # need not inspect them at every call.
        with self._serial_lock:
            if text not in self._prepared:
                self._prepared[text] = ladybug.PreparedStatement(self._serial, text, parameters)
            return self._serial.execute(self._prepared[text], parameters)

    def close(self) -> None:
        self._prepared.clear()
        self._serial.close()
        self._parallel.close()
        self._database.close()


def build_database(path: Path, concepts: "pl.Series", edges: "pl.DataFrame") -> None:
    """Write a new database file of `edges`, as `with_loads` gives them."""
    memory = max(1 << 28, len(edges) * _BUILD_BYTES_PER_EDGE)
    with TemporaryDirectory(prefix=DRAFT_PREFIX, dir=path.parent) as folder:
        draft, steps = Path(folder, path.name), table_files(concepts, edges, folder)
        write_in_subprocess(_build, path.parent, draft, memory, batches=steps, ahead=0)
        draft.rename(path)


def _build(path: Path, memory: int, steps: Iterable[Step]) -> None:
    database = LadybugDatabase(path, memory=memory)
    database.fill(steps)
    database.close()


def table_files(concepts: "pl.Series", edges: "pl.DataFrame", folder: str) -> Iterator[Step]:
    """A Parquet file in `folder` of the concepts, then one of each relationship type."""
    write_parquet(concepts.to_frame(), file := Path(folder, "0.parquet"), "uncompressed")
    yield "Concept", file
    for number, ((name,), rows) in enumerate(edges.group_by("type", maintain_order=True), 1):
        ordered = rows.select("start", "end", "relation", "weight", "load")
        write_parquet(ordered, file := Path(folder, f"{number}.parquet"), "uncompressed")
        yield name, file


def write_parquet(
    rows: "pl.DataFrame", path: Path, compression: Literal["lz4", "uncompressed"]
) -> None:
    """Polars reports a full disk as an error of its own."""
    from polars.exceptions import PolarsError

    try:
        rows.write_parquet(path, compression=compression, statistics=False)
    except PolarsError as error:
        raise OSError(str(error).rpartition(": ")[2]) from error


@cache
def _without_comments(query: str) -> str:
    """The driver searches a query's text several times a call, comments included."""
    return re.sub(r"(?m)^//.*\n", "", query_text(query))
