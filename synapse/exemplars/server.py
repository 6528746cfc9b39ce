"""The index on a Qdrant server.

A point that readers know of never changes. New trials are appended, and count once the collection's
stamp says so. Any other change builds a new collection, and moves the alias to it.
"""

import platform
import re
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from uuid import uuid4

import numpy as np
from qdrant_client import QdrantClient, models
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ApiException, UnexpectedResponse

from synapse.errors import InputError, StoreError
from synapse.exemplars.catalog import Catalog
from synapse.exemplars.entries import Entry, fingerprint
from synapse.exemplars.search import PointId, Points, Request
from synapse.exemplars.store import FORMAT, VECTOR, Change, VersionGoneError
from synapse.settings import Settings
from synapse_common.errors import require_format
from synapse_common.messages import say

_OLDEST = [1, 15, 4]  # earlier servers drop a collection's metadata without a word
_TIMEOUT_SECONDS = 60
_LOCK_SECONDS = 120
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class ServerStore:
    def __init__(self, settings: Settings) -> None:
        url, key = settings.qdrant_url or "", settings.qdrant_api_key
        try:
            parts = urlsplit(url)
            with warnings.catch_warnings():
                if parts.hostname in _LOOPBACK:  # where the key crosses no network
                    warnings.filterwarnings("ignore", "Api key is used with an insecure")
                self._client = QdrantClient(
                    url=url,
                    api_key=key.get_secret_value() if key else None,
                    timeout=_TIMEOUT_SECONDS,
                    check_compatibility=False,
                )
        except ValueError as error:
            raise InputError("SYNAPSE_QDRANT_URL is not like http://localhost:6333.") from error
        self._address = url.replace(parts.netloc.rpartition("@")[0] + "@", "")  # less any password
        self._name, self._home = settings.qdrant_collection, settings.home
        self.location = f"{self._address}, collection {self._name}"
        self._loading = threading.Lock()
        self._loaded: tuple[object, Catalog] | None = None

    def read(self) -> Catalog | None:
        with _explained(self._address):
            if self._loaded is None:
                self._require_recent()
            while self._client.collection_exists(collection := self._in_use()):
                with suppress(VersionGoneError), _explained(self._address, collection):
                    return self._catalog(collection)
            return None if self._in_use() == collection else self.read()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The lock is an empty collection, since only one client can succeed in creating it."""
        lock, home = f"{self._name}-lock", self._home.resolve()
        me = f"{home} on {platform.node()}", home.stat().st_ino
        with _explained(self._address):
            self._require_recent()
            for waited in range(_LOCK_SECONDS + 1):
                # The caller holds this home's lock, so one in its name is a killed command's.
                if (holder := self._take(lock, me)) == me:
                    break
                busy = f"`synapse index` from {holder[0]} is writing to {self.location}"
                if waited == _LOCK_SECONDS:
                    raise StoreError(
                        f"{busy}. Try again later. If it was killed, run it again there, or delete "
                        f"the collection {lock}."
                    )
                if not waited:
                    say(f"Waiting: {busy}.")
                time.sleep(1)
        try:
            yield
        finally:
            with suppress(ApiException):  # this home's next `index` takes it over
                self._client.delete_collection(lock)

    def write(self, change: Change) -> None:
        stamp = {"format": FORMAT, "dimension": change.dimension, "count": len(change.entries)}
        base, kept = change.base, len(change.entries) - len(change.written)
        with _explained(self._address):
            self._remove_unused_collections()
            if base and (base.dimension, len(base.entries)) == (change.dimension, kept):
                self._fill(self._in_use(), change, list(change.written), stamp)
                return
            collection = f"{self._name}-{uuid4().hex[:16]}"
            vector = models.VectorParams(
                size=change.dimension or 1, distance=models.Distance.COSINE
            )
            self._client.create_collection(
                collection,
                {VECTOR: vector},
                hnsw_config=models.HnswConfigDiff(m=0),  # exact search needs no graph
                metadata={"synapse": stamp},
            )
            self._fill(collection, change, change.entries, stamp)
            alias = models.CreateAlias(collection_name=collection, alias_name=self._name)
            steps: list[models.AliasOperations] = [models.CreateAliasOperation(create_alias=alias)]
            if self._in_use() != self._name:
                old = models.DeleteAlias(alias_name=self._name)
                steps.insert(0, models.DeleteAliasOperation(delete_alias=old))
            self._client.update_collection_aliases(steps)
            self._remove_unused_collections()

    def verify(self) -> bool:
        return True  # the files are the server's to look after

    def close(self) -> None:
        self._client.close()

    def _require_recent(self) -> None:
        version = self._client.info().version
        if [int(part) for part in re.findall(r"\d+", version)] < _OLDEST:
            raise StoreError(
                f"Qdrant at {self._address} is version {version}, which cannot keep a "
                "collection's metadata. Upgrade it to 1.15.4 or later."
            )

    def _in_use(self) -> str:
        aliases = self._client.get_aliases().aliases
        return next((a.collection_name for a in aliases if a.alias_name == self._name), self._name)

    def _metadata(self, collection: str) -> dict[str, Any]:
        return self._client.get_collection(collection).config.metadata or {}

    def _catalog(self, collection: str) -> Catalog:
        if (stamp := self._metadata(collection).get("synapse")) is None:
            raise StoreError(
                f"SYNAPSE did not write the data at {self.location}. "
                "Set SYNAPSE_QDRANT_COLLECTION to an unused name."
            )
        require_format(f"The exemplar index at {self.location}", stamp["format"], FORMAT)
        with self._loading:
            if self._loaded is None or self._loaded[0] != (collection, stamp):
                ids = dict(self._scroll(collection, stamp.get("count", 0)))
                entries = sorted(ids, key=lambda entry: entry.key)
                points: Points = _Collection(self._client, collection, self._address)
                about = stamp["dimension"], fingerprint(entries), points, [ids[e] for e in entries]
                self._loaded = (collection, stamp), Catalog(entries, *about)
            return self._loaded[1]

    def _scroll(self, collection: str, count: int) -> Iterator[tuple[Entry, PointId]]:
        """Points numbered from `count` on are of a write that has not finished."""
        offset: Any = None
        while True:
            points, offset = self._client.scroll(collection, limit=8192, offset=offset)
            for point in points:
                if not isinstance(point.id, int) or point.id < count:
                    yield Entry(**(point.payload or {})), point.id
            if offset is None:
                return

    def _take(self, lock: str, me: tuple[str, int]) -> tuple[Any, ...]:
        """Who holds the lock, once we have tried to take it."""
        while True:
            try:
                self._client.create_collection(lock, {}, metadata={"synapse_writer": me})
                return me
            except UnexpectedResponse as error:
                if error.status_code != 409:
                    raise
            with suppress(VersionGoneError), _explained(self._address, lock):
                return tuple(self._metadata(lock).get("synapse_writer", ["elsewhere"]))

    def _fill(
        self, collection: str, change: Change, entries: Sequence[Entry], stamp: dict[str, Any]
    ) -> None:
        first = stamp["count"] - len(entries)
        if unfinished := range(first, self._client.count(collection).count):
            self._client.delete(collection, list(unfinished))
        for points in change.points(entries, first, np.ndarray.tolist):
            batch = [models.PointStruct(id=i, vector=v, payload=p) for i, v, p in points]
            self._client.upsert(collection, batch, wait=True)
        self._client.update_collection(collection, metadata={"synapse": stamp})

    def _remove_unused_collections(self) -> None:
        ours, in_use = re.escape(self._name) + "-[0-9a-f]{16}(-again)?", self._in_use()
        for name in {c.name for c in self._client.get_collections().collections} - {in_use}:
            if re.fullmatch(ours, name) and "synapse" in self._metadata(name):
                self._client.delete_collection(name)


class _Collection(NamedTuple):
    """Read by its own name, never by the alias, so that no reader mixes two versions."""

    client: QdrantClient
    name: str
    address: str
    is_rough: bool = False

    def search(self, requests: Sequence[Request], limit: int, exact: bool) -> list[list[Any]]:
        queries = [
            models.QueryRequest(
                query=unit,
                using=VECTOR,
                filter=models.Filter(must_not=[models.HasIdCondition(has_id=ids)]) if ids else None,
                limit=limit,
                params=models.SearchParams(exact=exact),
            )
            for unit, ids in requests
        ]
        with _explained(self.address, self.name):
            return [reply.points for reply in self.client.query_batch_points(self.name, queries)]

    def latents(self, ids: Sequence[PointId]) -> list[np.ndarray]:
        with _explained(self.address, self.name):
            points: list[Any] = self.client.retrieve(self.name, ids, False, with_vectors=True)
        vectors = {point.id: point.vector[VECTOR] for point in points}
        return [np.array(vectors[point], np.float32) for point in ids]


@contextmanager
def _explained(address: str, collection: str | None = None) -> Iterator[None]:
    try:
        yield
    except UnexpectedResponse as error:
        if collection and error.status_code == 404:
            raise VersionGoneError(
                f"The exemplar index at {address} was updated or replaced during this run, "
                "and the server keeps no old version. Run the command again."
            ) from error
        reason = error.reason_phrase
        with suppress(ValueError, LookupError, TypeError):
            reason += ": " + " ".join(error.structured()["status"]["error"].split())[:300]
        refused = error.status_code in (401, 403)
        raise StoreError(
            f"Qdrant at {address} answered {error.status_code} {reason.rstrip('.')}. "
            + ("Check SYNAPSE_QDRANT_API_KEY." if refused else "Check its address and its log.")
        ) from error
    except (ApiException, QdrantException, ValueError, AssertionError) as error:
        cause = " ".join(str(error).split())[:120]
        raise StoreError(
            f"No usable answer from Qdrant at {address} ({cause}). "
            "Start it, or unset SYNAPSE_QDRANT_URL to use the embedded index."
        ) from error
