// Moves a batch of an earlier format's edges to their own types, with any edits made by hand.
CALL () {
  MATCH (a)-[old:ASSERTS]->(b) WHERE old.load = $load AND old.relation IN $relations
  WITH a, old, b LIMIT $batch
  CREATE (a)-[new:$(old.relation)]->(b) SET new = properties(old)
  DELETE old
  RETURN count(*) AS moved
}
RETURN moved
