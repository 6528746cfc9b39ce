// Starts a database. The macro gives it Neo4j's type(). kinds.cypher names the two types of
// edge, so they must exist even without WordNet.
CREATE NODE TABLE Concept(name STRING PRIMARY KEY);
CREATE REL TABLE KindOf(FROM Concept TO Concept, relation STRING, weight DOUBLE, load INT32);
CREATE REL TABLE KnownAs(FROM Concept TO Concept, relation STRING, weight DOUBLE, load INT32);
CREATE MACRO type(edge) AS label(edge);
COPY Concept FROM $file
