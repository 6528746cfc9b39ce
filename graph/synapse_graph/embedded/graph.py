"""The graph in a folder, with no server.

`manifest.json` names the current database, which is never written again: an ingest builds the next
one beside it and then swaps the manifest. Readers take no lock. Each source's edges are also kept
as Parquet, from which the database is rebuilt. So where one copy is damaged, the other restores it.
"""

import json
import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from secrets import token_hex
from typing import TYPE_CHECKING, Any, NamedTuple

from synapse_common.atomic import replacing, writing
from synapse_common.checksums import is_damaged, is_sealed, seal, seal_path
from synapse_common.errors import StoreError, require_format
from synapse_common.messages import say
from synapse_graph.embedded import own_query
from synapse_graph.embedded.database import DRAFT_PREFIX, build_database, write_parquet
from synapse_graph.embedded.slices import SlicedDatabase
from synapse_graph.store import (
    EDGE_COLUMNS,
    FORMAT,
    OUTDATED,
    GraphStore,
    NewSource,
    Rows,
    RowStream,
    Source,
    concepts_of,
    describe,
    fingerprint,
    relations_of,
    union,
    with_loads,
)

if TYPE_CHECKING:
    import polars as pl

_EDGES_WORTH_A_NOTICE = 500_000  # the engine reports no progress while it loads
# Databases, checksums, and drafts. A name such as 2024.parquet is ours only if it has a checksum.
_OUR_NAME = re.compile(
    rf"(\d+|[0-9a-f]{{12}})\.lbug(\.checksum)?|\d+\.parquet\.checksum|{re.escape(DRAFT_PREFIX)}\w+"
    r"|\.[0-9a-f]{8}\.\w+\.(lbug|parquet)(\.checksum)?"
)


class _Manifest(NamedTuple):
    database: str | None
    sources: dict[str, Source]
    format: int = FORMAT


class EmbeddedGraph(GraphStore):
    def __init__(self, folder: Path) -> None:
        self.location = str(folder)
        self._manifest_path = folder / "manifest.json"
        self._data = folder / "data"
        self._opened: tuple[str, SlicedDatabase] | None = None

    def sources(self) -> dict[str, Source]:
        return dict(self._manifest().sources)

    def run(self, query: str, **parameters: Any) -> Rows:
        return self._database().run(query, **parameters)

    def stream(self, text: str, parameters: Mapping[str, Any]) -> RowStream:
        return own_query.stream(self._database().path, text, parameters)

    def update(
        self, added: Mapping[str, NewSource], removed: Collection[str] = ()
    ) -> dict[str, Source]:
        with self._changing():
            return self._update(added, removed)

    def unfinished(self) -> list[str]:
        return [OUTDATED] if self._manifest().format < FORMAT else []

    def tidy(self) -> None:
        with self._changing():
            if self.unfinished():  # or another process has done it meanwhile
                say(f"Upgrading the graph in {self.location}, once...")
                self._update({}, ())

    def repair(self) -> dict[str, Source]:
        """Rebuild from the sound copies. Drops and returns the sources that have none."""
        with self._changing():
            kept, lost = self._kept_edges(but=())
            self._build(kept, {})
            return lost

    def verify(self) -> bool:
        manifest = self._manifest()
        files = self._files(manifest)
        damaged = [file.name for file in files if is_damaged(file, thorough=True)]
        is_checked = all(map(is_sealed, files))
        if self._manifest() != manifest:  # an ingest has removed them meanwhile
            return self.verify()
        if damaged:
            raise self._damaged(f"{', '.join(damaged)}: changed or missing")
        return is_checked

    def close(self) -> None:
        self._opened = None

    @contextmanager
    def _changing(self) -> Iterator[None]:
        from filelock import FileLock

        with writing(self._data.parent):
            self._data.mkdir(parents=True, exist_ok=True)
            with FileLock(self._data.with_name("ingest.lock")):
                former = self._files(self._manifest())
                self._remove_unused_files(former)  # a killed ingest may hold the room we need
                try:
                    yield
                finally:
                    self._remove_unused_files(former)

    def _update(
        self, added: Mapping[str, NewSource], removed: Collection[str]
    ) -> dict[str, Source]:
        kept, lost = self._kept_edges(but={*added, *removed})
        if lost:
            raise self._damaged(f"the edges of {', '.join(lost)} cannot be read")
        return self._build(kept, added)

    def _build(
        self, kept: Mapping[str, "pl.DataFrame"], added: Mapping[str, NewSource]
    ) -> dict[str, Source]:
        new, concepts = describe(added)
        old = self.sources()
        sources = {name: old[name]._replace(relations=relations_of(kept[name])) for name in kept}
        sources |= new
        for name, source in new.items():
            self._save_edges(source, added[name].edges)

        database = f"{token_hex(6)}.lbug" if sources else None
        if database:
            edges = {**kept, **{name: source.edges for name, source in added.items()}}
            every = with_loads({sources[name].load: part for name, part in edges.items()})
            if len(every) > _EDGES_WORTH_A_NOTICE:
                say(f"Building the graph from {len(every):,} edges...")
            names = union([*concepts, *map(concepts_of, kept.values())])
            build_database(self._data / database, names, every)
            seal(self._data / database)

        listed = {name: source._asdict() for name, source in sources.items()}
        manifest = {"format": FORMAT, "database": database, "sources": listed}
        with replacing(self._manifest_path) as draft:
            draft.write_text(json.dumps(manifest, indent=2), encoding="utf-8")
        return new

    def _kept_edges(
        self, but: Collection[str]
    ) -> tuple[dict[str, "pl.DataFrame"], dict[str, Source]]:
        """The edges of the other sources, and the sources of which both copies are damaged."""
        kept, lost = {}, {}
        for name, source in self.sources().items():
            if name in but:
                continue
            if (edges := self._saved_edges(source)) is not None:
                kept[name] = edges
            elif (edges := self._edges_in_database(source)) is not None:
                self._save_edges(source, edges)
                kept[name] = edges
            else:
                lost[name] = source
        return kept, lost

    def _save_edges(self, source: Source, edges: "pl.DataFrame") -> None:
        with replacing(self._parquet(source)) as draft:
            write_parquet(edges.select(EDGE_COLUMNS), draft, "lz4")
        seal(self._parquet(source))

    def _saved_edges(self, source: Source) -> "pl.DataFrame | None":
        import polars as pl

        if is_damaged(path := self._parquet(source), thorough=True):
            return None
        try:
            edges = pl.read_parquet(path, glob=False)
        except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
            return None
        if not is_sealed(path):
            if fingerprint(edges) != source.fingerprint:
                return None
            seal(path)
        return edges

    def _edges_in_database(self, source: Source) -> "pl.DataFrame | None":
        import polars as pl

        if is_damaged(self._data / str(self._manifest().database), thorough=True):
            return None
        try:
            rows = self.run("source_edges", loads=[source.load])
        except StoreError:
            return None
        return pl.DataFrame(rows, EDGE_COLUMNS, orient="row") if len(rows) == source.edges else None

    def _manifest(self) -> _Manifest:
        try:
            stat = self._manifest_path.stat()
            return _read_manifest(self._manifest_path, stat.st_ino, stat.st_mtime_ns, stat.st_size)
        except FileNotFoundError:
            return _Manifest(None, {})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise StoreError(
                f"{self._manifest_path} is damaged. "
                "Delete it, then run `synapse ingest` for each of the graph's sources."
            ) from error

    def _database(self) -> SlicedDatabase:
        name, opened = self._manifest().database, self._opened
        if name is None:
            raise StoreError(f"There is no graph in {self.location}. Run `synapse ingest`.")
        try:
            if is_damaged(path := self._data / name):
                raise RuntimeError(f"{name}: changed or missing")
            if opened is None or opened[0] != name:
                opened = self._opened = name, SlicedDatabase(path)
        except RuntimeError as error:
            if self._manifest().database != name:  # an ingest has just removed it
                return self._database()
            raise self._damaged(error) from error
        return opened[1]

    def _damaged(self, cause: object) -> StoreError:
        return StoreError(
            f"The graph in {self.location} is damaged ({cause}). Run `synapse ingest --repair`."
        )

    def _parquet(self, source: Source) -> Path:
        return self._data / f"{source.load}.parquet"

    def _files(self, manifest: _Manifest) -> list[Path]:
        database = [self._data / manifest.database] if manifest.database else []
        return [*database, *map(self._parquet, manifest.sources.values())]

    def _remove_unused_files(self, former: list[Path]) -> None:
        """Drop what older, failed and killed ingests left, and nothing of the user's."""
        used = self._files(self._manifest())
        ours = [path for path in self._data.iterdir() if _OUR_NAME.fullmatch(path.name)]
        sealed = [path.with_suffix("") for path in ours if path.suffix == ".checksum"]
        for path in sorted({*former, *sealed, *ours} - {*used, *map(seal_path, used)}):
            with suppress(OSError):  # Windows keeps a file that a reader has open
                shutil.rmtree(path) if path.is_dir() else path.unlink()


@lru_cache(maxsize=8)
def _read_manifest(path: Path, *version: int) -> _Manifest:
    """Every query checks the manifest, so it is read only when its `version` changes."""
    manifest = json.loads(path.read_bytes())
    require_format(f"The graph in {path.parent}", manifest["format"], FORMAT)
    sources = {name: Source(**fields) for name, fields in manifest["sources"].items()}
    return _Manifest(manifest["database"], sources, manifest["format"])
