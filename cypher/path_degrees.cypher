// How many neighbours each word has in the whole graph, which tells a hub.
//
// :param words => ['leaf', 'tree'];
// :param loads => COLLECT { MATCH (s:SynapseSource) WHERE NOT s.name IN ['consensus', 'wordnet'] RETURN s.load };
UNWIND $words AS word
MATCH (a:Concept {name: word})
OPTIONAL MATCH (a)-[edge]-(neighbour) WHERE edge.load IN $loads
RETURN word, count(DISTINCT neighbour) AS degree
