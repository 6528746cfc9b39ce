// The everyday kinds that each of these WordNet senses leads up to. kind_sums.cypher takes them.
//
// :param words => ['goose.n.01', 'gull.n.02'];
// :param loads => COLLECT { MATCH (s:SynapseSource {name: 'wordnet'}) RETURN s.load };
UNWIND $words AS name
MATCH (sense:Concept {name: name})
OPTIONAL MATCH (sense)-[:KindOf*0..20]->(:Concept)-[known:KnownAs]->(kind:Concept)
WHERE known.load IN $loads
WITH name, kind.name AS kind WHERE kind IS NOT NULL
RETURN DISTINCT name, kind
