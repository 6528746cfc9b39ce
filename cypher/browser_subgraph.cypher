// For Neo4j Browser: draw a trial's words and the edges of equation 2.
// browser_marks.cypher colours them.
//
// :param words => ['leaf', 'ground', 'tree', 'green', 'piano'];
// :param min_weight => 1.0;
// :param sources => COLLECT { MATCH (s:SynapseSource) WHERE NOT s.name IN ['consensus', 'wordnet'] RETURN s.name };
MATCH (source:SynapseSource) WHERE source.name IN $sources
WITH collect(source.load) AS loads
MATCH (a:Concept) WHERE a.name IN $words
OPTIONAL MATCH (a)-[edge]->(b:Concept)
WHERE b.name IN $words AND edge.load IN loads
  AND (edge.weight >= $min_weight OR edge.relation = 'CoOccursWith')
// Of an edge that several sources share, the heaviest is drawn.
WITH a, edge, b ORDER BY edge.weight DESC
WITH a, edge.relation AS relation, b, collect(edge)[0] AS edge
RETURN a, edge, b
