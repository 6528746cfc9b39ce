// WordNet's senses of each word, commonest first, and the everyday kinds that each leads up to,
// nearest first. A sense that leads to none has one row, whose kind is null.
//
// :param words => ['goose', 'crane'];
// :param loads => COLLECT { MATCH (s:SynapseSource {name: 'wordnet'}) RETURN s.load };
UNWIND $words AS word
MATCH (concept:Concept {name: word})
OPTIONAL MATCH (concept)-[has:HasSense]->(sense:Concept) WHERE has.load IN $loads
WITH word, sense.name AS name, has.weight AS weight WHERE name IS NOT NULL
MATCH (sense:Concept {name: name})
OPTIONAL MATCH path = (sense)-[:KindOf*0..20]->(:Concept)-[known:KnownAs]->(kind:Concept)
WHERE known.load IN $loads
RETURN word, name, weight, kind.name AS kind, max(length(path)) AS steps
ORDER BY word, weight DESC, name, steps, kind
