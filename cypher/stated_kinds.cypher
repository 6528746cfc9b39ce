// The kinds that a user's own sources give each word: its IsA edges. ConceptNet's are left out by
// $loads, because it folds a word's senses together, which makes a beaver a kind of beard.
//
// :param words => ['hoodie'];
// :param loads => COLLECT { MATCH (s:SynapseSource {name: 'my-kinds'}) RETURN s.load };
UNWIND $words AS word
MATCH (concept:Concept {name: word})
OPTIONAL MATCH (concept)-[edge]->(kind:Concept)
WHERE edge.relation = 'IsA' AND edge.load IN $loads
WITH word, kind.name AS name WHERE name IS NOT NULL
RETURN DISTINCT word, name
