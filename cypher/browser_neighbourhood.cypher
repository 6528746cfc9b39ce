// For Neo4j Browser: draw a concept and its heaviest edges, in either direction.
//
// :param word => 'leaf'
// :param limit => 25
// :param sources => ['conceptnet']
MATCH (source:SynapseSource) WHERE source.name IN $sources
WITH collect(source.load) AS loads
MATCH (concept:Concept {name: $word})-[edge:ASSERTS]-(neighbour:Concept)
WHERE edge.load IN loads
RETURN concept, edge, neighbour
ORDER BY edge.weight DESC, neighbour.name, edge.relation
LIMIT $limit
