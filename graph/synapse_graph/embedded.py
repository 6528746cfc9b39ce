"""The graph in a folder, with no server.

`manifest.json` names the current database, which is never written again: an ingest builds the next
one beside it and then swaps the manifest. Readers take no lock. Each source's edges are also kept
as Parquet, from which the database is rebuilt when the other source changes.
"""

import json
import shutil
import sys
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from synapse_graph.atomic import replacing
from synapse_graph.errors import StoreError, require_format
from synapse_graph.ladybug_database import LadybugDatabase
from synapse_graph.store import EDGE_COLUMNS, FORMAT, Rows, Source, concepts_of, describe

if TYPE_CHECKING:
    import polars as pl

_BUILD_BYTES_PER_EDGE = 500
_EDGES_WORTH_A_NOTICE = 500_000  # the engine reports no progress while it loads


class EmbeddedGraph:
    def __init__(self, folder: Path) -> None:
        self.location = str(folder)
        self._manifest_path = folder / "manifest.json"
        self._data = folder / "data"
        self._opened: tuple[str, LadybugDatabase] | None = None

    def sources(self) -> dict[str, Source]:
        return {name: Source(**fields) for name, fields in self._manifest()["sources"].items()}

    def run(self, query: str, **parameters: Any) -> Rows:
        return self._database().run(query, **parameters)

    def replace(self, source: str, edges: "pl.DataFrame") -> Source:
        from filelock import FileLock

        self._data.mkdir(parents=True, exist_ok=True)
        with FileLock(self._data.with_name("ingest.lock")):
            try:
                return self._replace(source, edges.select(EDGE_COLUMNS))
            except RuntimeError as error:
                raise StoreError(
                    f"Could not build the graph in {self.location}: {error}"
                ) from error
            finally:
                self._remove_unused_files()

    def close(self) -> None:
        self._opened = None

    def _replace(self, source: str, edges: "pl.DataFrame") -> Source:
        import polars as pl

        concepts = concepts_of(edges)
        added = describe(edges, len(concepts))
        edges.write_parquet(
            self._data / f"{added.load}.parquet", compression="lz4", statistics=False
        )
        others = {name: old for name, old in self.sources().items() if name != source}
        parts = {
            old.load: pl.read_parquet(self._data / f"{old.load}.parquet") for old in others.values()
        }
        parts[added.load] = edges
        every = pl.concat(part.with_columns(load=pl.lit(load)) for load, part in parts.items())

        name = f"{added.load}.lbug"
        memory = max(1 << 28, len(every) * _BUILD_BYTES_PER_EDGE)
        if len(every) > _EDGES_WORTH_A_NOTICE:
            print(f"Building the graph from {len(every):,} edges...", file=sys.stderr)
        with closing(LadybugDatabase(self._data / name, memory=memory)) as database:
            database.load(concepts_of(every) if others else concepts, every, scratch=self._data)

        sources = {name: item._asdict() for name, item in {**others, source: added}.items()}
        manifest = {"format": FORMAT, "database": name, "sources": sources}
        with replacing(self._manifest_path) as draft:
            draft.write_text(json.dumps(manifest, indent=2), encoding="utf-8")
        return added

    def _manifest(self) -> dict[str, Any]:
        try:
            stat = self._manifest_path.stat()
            manifest = _read_json(self._manifest_path, stat.st_ino, stat.st_mtime_ns, stat.st_size)
            require_format(f"The graph in {self.location}", manifest["format"], FORMAT)
        except FileNotFoundError:
            return {"database": None, "sources": {}}
        except (ValueError, KeyError, TypeError) as error:
            raise StoreError(
                f"{self._manifest_path} is damaged. Delete it and run `synapse ingest`."
            ) from error
        return manifest

    def _database(self) -> LadybugDatabase:
        name, opened = self._manifest()["database"], self._opened
        if name is None:
            raise StoreError(f"There is no graph in {self.location}. Run `synapse ingest`.")
        if opened is None or opened[0] != name:
            try:
                opened = self._opened = name, LadybugDatabase(self._data / name, read_only=True)
            except RuntimeError as error:
                if self._manifest()["database"] != name:  # an ingest has just removed it
                    return self._database()
                raise StoreError(
                    f"Cannot open the graph in {self.location} ({error}). Run `synapse ingest`."
                ) from error
        return opened[1]

    def _remove_unused_files(self) -> None:
        """Drop what older, failed and killed ingests left."""
        used = {
            self._manifest()["database"],
            *(f"{s.load}.parquet" for s in self.sources().values()),
        }
        for path in self._data.iterdir():
            if path.name not in used:
                with suppress(OSError):  # Windows keeps a file that a reader has open
                    shutil.rmtree(path) if path.is_dir() else path.unlink()


@lru_cache(maxsize=8)
def _read_json(path: Path, *version: int) -> dict[str, Any]:
    """Every query checks the manifest, so it is read only when its `version` changes."""
    return dict(json.loads(path.read_bytes()))
