// Starts a database. The macro gives it Neo4j's type().
// Ladybug 0.22 loses rows of (a)--(b)--(c) if a table is empty, or was filled before the last of
// the concepts came. So create no table in advance, and load all concepts first.
CREATE NODE TABLE Concept(name STRING PRIMARY KEY);
CREATE MACRO type(edge) AS label(edge);
COPY Concept FROM $file
