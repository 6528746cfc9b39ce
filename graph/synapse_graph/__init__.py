"""The concept graph: Neo4j and an embedded Cypher engine behind one Protocol."""
