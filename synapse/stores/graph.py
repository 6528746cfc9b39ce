"""Which graph store the settings select."""

from synapse.settings import Settings
from synapse_graph.store import GraphStore


def open_graph(settings: Settings) -> GraphStore:
    """Neo4j where it is configured, even if it is down. The embedded engine otherwise."""
    if settings.neo4j_uri is None:
        from synapse_graph.embedded.graph import EmbeddedGraph

        return EmbeddedGraph(settings.home / "graph")
    from synapse_graph.neo4j.graph import Neo4jGraph

    password = settings.neo4j_password and settings.neo4j_password.get_secret_value()
    login = settings.neo4j_uri, settings.neo4j_user, password or None
    return Neo4jGraph(*login, settings.neo4j_database, settings.neo4j_timeout)
