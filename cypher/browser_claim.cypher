// For Neo4j Browser: draw the words of a claim, flowing up into its kind. A word goes by the
// commonest of its senses in WordNet that leads there, or by an IsA edge of your own.
//
// :param words => ['goose', 'seagull', 'pigeon'];
// :param kind => 'bird';
// :param sources => ['wordnet'];
MATCH (source:SynapseSource) WHERE source.name IN $sources
WITH collect(source.load) AS loads
MATCH (word:Concept) WHERE word.name IN $words AND word.name <> $kind
MATCH (kind:Concept {name: $kind})
MATCH (word)-[first:HasSense|IsA]->(step) WHERE first.load IN loads
MATCH rest = shortestPath((step)-[:HasSense|KindOf|KnownAs|IsA*0..24]->(kind))
// From a sense, a way through another word's senses would change the meaning.
WHERE all(edge IN relationships(rest)
  WHERE edge.load IN loads AND (type(first) = 'IsA' OR type(edge) <> 'HasSense'))
WITH word, first, rest ORDER BY first.weight DESC, length(rest)
RETURN word, collect(first)[0] AS first, collect(rest)[0] AS rest
