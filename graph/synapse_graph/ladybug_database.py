"""One Ladybug database, on disk or in memory: its schema, bulk load and queries."""

import re
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import TYPE_CHECKING, Any, cast

import ladybug

from synapse_graph.errors import StoreError
from synapse_graph.queries import query_text
from synapse_graph.store import Rows

if TYPE_CHECKING:
    import polars as pl

_SCHEMA = """
CREATE NODE TABLE Concept(name STRING PRIMARY KEY);
CREATE REL TABLE ASSERTS(FROM Concept TO Concept, relation STRING, weight DOUBLE, load INT32)
"""
_MAX_BYTES = 1 << 36  # address space to reserve: the default of 8 TiB fails under `ulimit -v`
_WORDS_WORTH_THREADS = 500


class LadybugDatabase:
    """Closes when the last reference goes, so that a query in flight outlives a newer ingest."""

    def __init__(self, path: Path | None = None, *, read_only: bool = False, memory: int = 1 << 31):
        self._database = ladybug.Database(
            path, read_only=read_only, buffer_pool_size=memory, max_db_size=_MAX_BYTES
        )
        self._serial = ladybug.Connection(self._database, num_threads=1)
        self._parallel = ladybug.Connection(self._database)
        self._prepared: dict[str, ladybug.PreparedStatement] = {}
        self._serial_lock = Lock()

    def load(
        self, concepts: "pl.Series", edges: "pl.DataFrame", scratch: Path | None = None
    ) -> None:
        """Fill a new database with `edges` (start, end, relation, weight, load)."""
        from polars import Int32

        with TemporaryDirectory(dir=scratch) as folder:
            self._parallel.execute(_SCHEMA)
            ordered = edges.select("start", "end", "relation", "weight", edges["load"].cast(Int32))
            for table, rows in {"Concept": concepts.to_frame(), "ASSERTS": ordered}.items():
                file = Path(folder, f"{table}.parquet")
                rows.write_parquet(file, compression="uncompressed", statistics=False)
                literal = file.as_posix().replace("\\", "\\\\").replace("'", "\\'")
                self._parallel.execute(f"COPY {table} FROM '{literal}'")
            self._parallel.execute("CHECKPOINT")

    def run(self, query: str, **parameters: Any) -> Rows:
        try:
            result = self._execute(_without_comments(query), parameters)
            return cast(Rows, cast(ladybug.QueryResult, result).get_all())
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


@cache
def _without_comments(query: str) -> str:
    """The driver searches a query's text several times a call, comments included."""
    return re.sub(r"(?m)^//.*\n", "", query_text(query))
