// For Neo4j Browser: draw a concept and its heaviest edges, in either direction.
//
// :param word => 'leaf';
// :param limit => 25;
// :param sources => COLLECT { MATCH (s:SynapseSource) WHERE NOT s.name IN ['consensus', 'wordnet'] RETURN s.name };
MATCH (source:SynapseSource) WHERE source.name IN $sources
WITH collect(source.load) AS loads
MATCH (concept:Concept {name: $word})-[edge]-(neighbour:Concept)
WHERE edge.load IN loads
// Of an edge that several sources share, the heaviest is drawn.
WITH concept, edge, neighbour ORDER BY edge.weight DESC
WITH concept, startNode(edge) AS head, edge.relation AS relation, neighbour,
  collect(edge)[0] AS edge
RETURN concept, edge, neighbour
ORDER BY edge.weight DESC, neighbour.name, edge.relation
LIMIT $limit
