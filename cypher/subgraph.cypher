// Equation 2: the edges that join two of the words and weigh at least $min_weight.
// Co-occurrence edges have passed a threshold of their own, so they count at any weight.
//
// :param words => ['leaf', 'ground', 'tree', 'green', 'piano'];
// :param min_weight => 1.0;
// :param loads => COLLECT { MATCH (s:SynapseSource) WHERE NOT s.name IN ['consensus', 'wordnet'] RETURN s.load };
UNWIND $words AS word
MATCH (a:Concept {name: word})
// OPTIONAL makes the embedded engine expand from the words, where MATCH would scan every edge.
OPTIONAL MATCH (a)-[edge]->(b)
WHERE b.name IN $words AND edge.load IN $loads
  AND (edge.weight >= $min_weight OR edge.relation = 'CoOccursWith')
WITH word, b.name AS other, edge.relation AS relation, edge.weight AS weight
WHERE other IS NOT NULL
// An edge that several sources share counts once, at its highest weight.
RETURN word, relation, other, max(weight) AS heaviest
ORDER BY word, other, relation
