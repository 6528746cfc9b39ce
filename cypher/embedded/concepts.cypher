// Starts a database. The macro gives it Neo4j's type().
// Create no table that may stay empty: with one, Ladybug 0.22 loses rows of (a)--(b)--(c).
CREATE NODE TABLE Concept(name STRING PRIMARY KEY);
CREATE MACRO type(edge) AS label(edge);
COPY Concept FROM $file
