"""The graph in a Neo4j server."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any

import neo4j
from neo4j.exceptions import AuthError, ConfigurationError, DriverError, Neo4jError
from neo4j.graph import Entity, Path

from synapse_common.errors import InputError, StoreError, require_format
from synapse_common.messages import say
from synapse_graph.queries import query_text
from synapse_graph.store import (
    FORMAT,
    ONLY_READS,
    OUTDATED,
    GraphStore,
    NewSource,
    Rows,
    RowStream,
    Source,
)

_INTERRUPTED = (
    "An ingest was interrupted, and left edges that your own queries may meet. "
    "The next command that reads or writes the graph clears them."
)
_RUNNING = "An ingest is running. Until it ends, your own queries may meet old and new edges."
_FAULTS_OF_A_QUERY = "Neo.ClientError.Statement", "Neo.ClientError.Procedure"
_START_IT = ". Start it (`synapse neo4j`), or unset SYNAPSE_NEO4J_URI to use the embedded graph."
_OVER_TLS = (
    " over TLS. Check that it is up and that this machine trusts its certificate. "
    "A self-signed one needs +ssc in place of +s, and a server without TLS needs neither."
)


class Neo4jGraph(GraphStore):
    def __init__(
        self, uri: str, user: str, password: str | None, database: str | None, timeout: float
    ) -> None:
        """Without `database`, the user's home database. `timeout` is for connecting, in seconds."""
        self._database, self._user = database, user
        self._arguments = uri, user, password, database, timeout
        try:
            self._driver = neo4j.GraphDatabase.driver(
                uri,
                auth=None if password is None else (user, password),
                connection_timeout=timeout,
                connection_acquisition_timeout=timeout,
                liveness_check_timeout=1,  # so that a restarted server costs no failed query
                telemetry_disabled=True,
                notifications_min_severity="OFF",
            )
        except (ConfigurationError, ValueError) as error:
            # The address stays out of the message, as it may hold a password.
            raise StoreError(
                "SYNAPSE_NEO4J_URI should look like bolt://localhost:7687, with the user and "
                "password in SYNAPSE_NEO4J_USER and SYNAPSE_NEO4J_PASSWORD."
            ) from error
        self.location = uri

    def sources(self) -> dict[str, Source]:
        found = {}
        for (node,) in self.run("neo4j/sources"):
            require_format(f"The graph in Neo4j at {self.location}", node["format"], FORMAT)
            found[node["name"]] = Source(**{f: node[f] for f in Source._fields if f in node})
        return found

    def run(self, query: str, **parameters: Any) -> Rows:
        with self._session(neo4j.READ_ACCESS) as session:
            return list(session.run(query_text(query), parameters))

    def stream(self, text: str, parameters: Mapping[str, Any]) -> RowStream:
        # Closing a session waits for its query. Closing a driver hangs up, which ends the query.
        alone = Neo4jGraph(*self._arguments)
        try:
            with alone._session(neo4j.READ_ACCESS) as session, closing(alone):
                result = session.begin_transaction().run(text, dict(parameters))
                yield list(result.keys())
                yield from (list(map(_plain, record)) for record in result)
        except StoreError as error:
            cause = error.__cause__
            if isinstance(cause, Neo4jError) and str(cause.code).startswith(_FAULTS_OF_A_QUERY):
                said = str(cause.message).partition("\n")[0]  # the rest points at the place
                writes = str(cause.code).endswith("AccessMode")
                raise InputError(ONLY_READS if writes else f"The query failed. {said}") from cause
            raise

    def write(self, *queries: str, **parameters: Any) -> Rows:
        """Run these files as one statement, which fails at once where others would retry."""
        with self._session(neo4j.WRITE_ACCESS) as session:
            return list(session.run("".join(map(query_text, queries)), parameters))

    def update(
        self, added: Mapping[str, NewSource], removed: Collection[str] = ()
    ) -> dict[str, Source]:
        from synapse_graph.neo4j.load import load

        self.sources()  # refuses a newer format
        with self._locked():
            return load(self, added, removed)

    def unfinished(self) -> list[str]:
        [(has_leftovers, outdated)] = self.run("neo4j/unfinished", format=FORMAT)
        said = [_RUNNING if self._is_locked() else _INTERRUPTED] if has_leftovers else []
        return [*said, OUTDATED] if outdated else said

    def tidy(self) -> None:
        if self.unfinished() != [_RUNNING]:  # an upgrade is waited for, as it moves edges
            self.update({})

    def ping(self) -> None:
        with self._explained():
            self._driver.verify_connectivity()

    def verify(self) -> bool:
        return True  # the files are the server's to look after

    def close(self) -> None:
        self._driver.close()

    def _is_locked(self) -> bool:
        return bool(self.write("neo4j/running"))  # in a cluster, only the writer knows

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """One ingest at a time. The server frees the lock of one that is killed."""
        self.write("neo4j/constrain_ingest")
        if self._is_locked():
            say("Waiting for another ingest to end...")
        with self._session(neo4j.WRITE_ACCESS) as session:
            lock = session.begin_transaction({"synapse": "ingest"}, timeout=0)
            try:
                lock.run(query_text("neo4j/lock")).consume()
                yield
            finally:
                with suppress(DriverError, Neo4jError):  # the server has ended it already
                    lock.close()

    @contextmanager
    def _session(self, access: str) -> Iterator[neo4j.Session]:
        in_order = self._driver.execute_query_bookmark_manager  # across a cluster's members
        how: Any = {"database": self._database, "bookmark_manager": in_order}
        with self._explained(), self._driver.session(default_access_mode=access, **how) as session:
            yield session

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except AuthError as error:
            raise StoreError(
                f"Neo4j at {self.location} refused the password of user {self._user}. "
                "Check SYNAPSE_NEO4J_USER and SYNAPSE_NEO4J_PASSWORD."
            ) from error
        except Neo4jError as error:
            message = " ".join(str(error.message).split())
            if str(error.code).endswith("SyntaxError"):
                message += " (SYNAPSE needs Neo4j 5.26 or later.)"
            raise StoreError(f"Neo4j at {self.location} answered: {message}") from error
        except (DriverError, ValueError) as error:
            advice = _OVER_TLS if self._driver.encrypted else _START_IT
            raise StoreError(f"Cannot reach Neo4j at {self.location}{advice}") from error


def _plain(value: Any) -> Any:
    if isinstance(value, Path):
        return {"nodes": _plain([*value.nodes]), "edges": _plain([*value.relationships])}
    if isinstance(value, dict | Entity):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, neo4j.time.Duration):  # a tuple, which JSON would take apart
        return str(value)
    return value.to_native() if hasattr(value, "to_native") else value
