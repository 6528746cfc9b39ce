"""The graph in a Neo4j server."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import neo4j
from neo4j.exceptions import AuthError, ConfigurationError, DriverError, Neo4jError

from synapse_common.errors import StoreError, require_format
from synapse_graph.queries import query_text
from synapse_graph.store import FORMAT, GraphStore, NewSource, Rows, Source

_CONNECT_SECONDS = 3


class Neo4jGraph(GraphStore):
    def __init__(self, uri: str, user: str, password: str | None, database: str = "neo4j") -> None:
        self._database = database
        self._user = user
        try:
            self._driver = neo4j.GraphDatabase.driver(
                uri,
                auth=None if password is None else (user, password),
                connection_timeout=_CONNECT_SECONDS,
                connection_acquisition_timeout=_CONNECT_SECONDS,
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
        for (node,) in self.execute("MATCH (source:SynapseSource) RETURN properties(source)"):
            require_format(f"The graph in Neo4j at {self.location}", node["format"], FORMAT)
            found[node["name"]] = Source(**{f: node[f] for f in Source._fields if f in node})
        return found

    def run(self, query: str, **parameters: Any) -> Rows:
        return self.execute(query_text(query), **parameters)

    def execute(self, text: str, **parameters: Any) -> Rows:
        """Run Cypher as one auto-commit transaction, which fails at once where others retry."""
        with self._explained(), self._driver.session(database=self._database) as session:
            return list(session.run(text, parameters))

    def update(
        self, added: Mapping[str, NewSource], removed: Collection[str] = ()
    ) -> dict[str, Source]:
        from synapse_graph.neo4j.load import load

        self.sources()  # refuses a newer format
        return load(self.execute, added, removed)

    def verify(self) -> bool:
        return True  # the files are the server's to look after

    def close(self) -> None:
        self._driver.close()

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
            raise StoreError(f"Neo4j at {self.location} answered: {message}") from error
        except (DriverError, ValueError) as error:
            raise StoreError(
                f"Cannot reach Neo4j at {self.location}. Start it (`synapse neo4j`), or unset "
                "SYNAPSE_NEO4J_URI to use the embedded graph."
            ) from error
