"""The index on a Qdrant server, which does the searching."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit
from uuid import uuid4

import numpy as np
from qdrant_client import QdrantClient, models
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ApiException, UnexpectedResponse

from synapse.errors import InputError, StoreError
from synapse.exemplars.catalog import Catalog
from synapse.exemplars.entries import Entry, fingerprint
from synapse.exemplars.store import FORMAT, VECTOR, Change, point_id
from synapse.settings import Settings
from synapse_common.errors import require_format

_QUERIES_A_REQUEST = 64
_TIMEOUT_SECONDS = 60
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class _Search(NamedTuple):
    nearest: Callable[[np.ndarray, int], Iterator[tuple[np.ndarray, np.ndarray]]]
    latent: Callable[[int], np.ndarray]

    def __call__(self, queries: np.ndarray, limit: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return self.nearest(queries, limit)


class ServerStore:
    """`name` is an alias, so that a collection built afresh takes over in one step."""

    def __init__(self, client: QdrantClient, name: str, address: str) -> None:
        self.location = f"{address}, collection {name}"
        self._client = client
        self._name = name
        self._address = address
        self._loading = threading.Lock()
        self._loaded: tuple[object, Catalog] | None = None

    @classmethod
    def connect(cls, settings: Settings) -> Self:
        url, key = settings.qdrant_url or "", settings.qdrant_api_key
        try:
            parts = urlsplit(url)
            with warnings.catch_warnings():
                if parts.hostname in _LOOPBACK:  # where the key crosses no network
                    warnings.filterwarnings("ignore", "Api key is used with an insecure")
                client = QdrantClient(
                    url=url,
                    api_key=key.get_secret_value() if key else None,
                    timeout=_TIMEOUT_SECONDS,
                    check_compatibility=False,
                )
        except ValueError as error:
            raise InputError("SYNAPSE_QDRANT_URL is not like http://localhost:6333.") from error
        address = url.replace(parts.netloc.rpartition("@")[0] + "@", "")  # less any password
        return cls(client, settings.qdrant_collection, address)

    def read(self) -> Catalog | None:
        with self._explained():
            if not self._client.collection_exists(self._name):
                return None
            info = self._client.get_collection(self._name)
            stamp = (info.config.metadata or {}).get("synapse")
            if stamp is None:
                raise StoreError(
                    f"SYNAPSE did not write the data at {self.location}. "
                    "Set SYNAPSE_QDRANT_COLLECTION to an unused name."
                )
            require_format(f"The exemplar index at {self.location}", stamp["format"], FORMAT)
            version = stamp, info.points_count  # the count moves while a write is under way
            with self._loading:
                if self._loaded is None or self._loaded[0] != version:
                    self._loaded = version, self._load(stamp["dimension"])
                return self._loaded[1]

    def write(self, change: Change) -> None:
        with self._explained():
            previous = self._aliased()
            target = (previous or self._name) if change.base else self._create(change, previous)
            try:
                for points in change.points():
                    batch = [models.PointStruct(id=i, vector=v, payload=p) for i, v, p in points]
                    self._client.upsert(target, batch, wait=True)
            finally:
                self._client.update_collection(target, metadata=_stamp(change))
            if not change.base:
                self._switch(previous, target)

    def verify(self) -> bool:
        return True  # the files are the server's to look after

    def close(self) -> None:
        self._client.close()

    def _load(self, dimension: int | None) -> Catalog:
        entries: list[Entry] = []
        offset: Any = None
        while True:
            points, offset = self._client.scroll(self._name, limit=8192, offset=offset)
            entries += (Entry(**(point.payload or {})) for point in points)
            if offset is None:
                break
        entries.sort(key=lambda entry: entry.key)
        row_of = {point_id(entry): row for row, entry in enumerate(entries)}
        search = _Search(partial(self._search, row_of), lambda row: self._latent(entries[row]))
        return Catalog(entries, dimension, fingerprint(entries), search)

    def _latent(self, entry: Entry) -> np.ndarray:
        with self._explained():
            point: Any = self._client.retrieve(self._name, [point_id(entry)], with_vectors=True)[0]
        return np.asarray(point.vector[VECTOR])

    def _search(
        self, row_of: dict[str, int], queries: np.ndarray, limit: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(0, len(queries), _QUERIES_A_REQUEST):
            some = queries[start : start + _QUERIES_A_REQUEST].tolist()
            for query, points in zip(some, self._nearest(some, limit), strict=True):
                asked = limit
                # Points written since the catalog was read belong to the next version.
                while len(points) == asked and sum(p.id in row_of for p in points) < limit:
                    asked *= 4
                    [points] = self._nearest([query], asked)
                known = {row_of[str(p.id)]: p.score for p in points if p.id in row_of}
                yield np.fromiter(known, np.intp), np.fromiter(known.values(), np.float64)

    def _nearest(self, queries: list[list[float]], limit: int) -> list[list[models.ScoredPoint]]:
        exact = models.SearchParams(exact=True)
        requests = [
            models.QueryRequest(query=query, using=VECTOR, limit=limit, params=exact)
            for query in queries
        ]
        with self._explained():
            return [reply.points for reply in self._client.query_batch_points(self._name, requests)]

    def _create(self, change: Change, in_use: str | None) -> str:
        """Named after its content, so that the same command clears up an interrupted one."""
        name = f"{self._name}-{fingerprint(change.entries)}"
        if name == in_use:
            name += "-again"
        if self._client.collection_exists(name):
            self._client.delete_collection(name)
        vector = models.VectorParams(size=change.dimension or 1, distance=models.Distance.COSINE)
        self._client.create_collection(
            name,
            {VECTOR: vector},
            hnsw_config=models.HnswConfigDiff(m=0),  # exact search needs no graph
            metadata=_stamp(change),
        )
        return name

    def _aliased(self) -> str | None:
        aliases = self._client.get_aliases().aliases
        return next((a.collection_name for a in aliases if a.alias_name == self._name), None)

    def _switch(self, previous: str | None, collection: str) -> None:
        alias = models.CreateAlias(collection_name=collection, alias_name=self._name)
        steps: list[models.AliasOperations] = [models.CreateAliasOperation(create_alias=alias)]
        if previous:
            old = models.DeleteAlias(alias_name=self._name)
            steps.insert(0, models.DeleteAliasOperation(delete_alias=old))
        self._client.update_collection_aliases(steps)
        if previous:
            self._client.delete_collection(previous)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnexpectedResponse as error:
            refused = error.status_code in (401, 403)
            raise StoreError(
                f"Qdrant at {self._address} answered {error.status_code} {error.reason_phrase}. "
                + ("Check SYNAPSE_QDRANT_API_KEY." if refused else "Check its address and its log.")
            ) from error
        except (ApiException, QdrantException, ValueError, AssertionError) as error:
            cause = " ".join(str(error).split())[:120]
            raise StoreError(
                f"No usable answer from Qdrant at {self._address} ({cause}). "
                "Start it, or unset SYNAPSE_QDRANT_URL to use the embedded index."
            ) from error


def _stamp(change: Change) -> dict[str, Any]:
    """Marks a collection as ours. A new revision tells readers to load it again."""
    return {"synapse": {"format": FORMAT, "dimension": change.dimension, "revision": uuid4().hex}}
