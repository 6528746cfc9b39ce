// Which of these words are concepts: those with an edge in one of the loads.
//
// :param words => ['leaf', 'ground', 'xyzzy'];
// :param loads => COLLECT { MATCH (s:SynapseSource) WHERE NOT s.name IN ['consensus', 'wordnet'] RETURN s.load };
UNWIND $words AS word
MATCH (concept:Concept {name: word})
WITH word, concept
WHERE EXISTS { MATCH (concept)-[edge]-() WHERE edge.load IN $loads }
RETURN DISTINCT word
