// Starts a database. The macro gives it Neo4j's type().
CREATE NODE TABLE Concept(name STRING PRIMARY KEY);
CREATE MACRO type(edge) AS label(edge);
COPY Concept FROM $file
