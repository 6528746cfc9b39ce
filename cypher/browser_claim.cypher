// For Neo4j Browser: draw the words of a claim, flowing up into its kind. A word goes by its senses
// in WordNet, or by an IsA edge of your own.
//
// :param words => ['goose', 'seagull', 'pigeon'];
// :param kind => 'bird';
// :param sources => ['wordnet'];
MATCH (source:SynapseSource) WHERE source.name IN $sources
WITH collect(source.load) AS loads
MATCH (word:Concept) WHERE word.name IN $words AND word.name <> $kind
MATCH (kind:Concept {name: $kind})
MATCH path = shortestPath((word)-[:HasSense|KindOf|KnownAs|IsA*..24]->(kind))
WHERE all(edge IN relationships(path) WHERE edge.load IN loads)
RETURN path
