// The edges that lead from any of $heads to any of $tails.
//
// :param heads => ['leaf', 'moss'];
// :param tails => ['tree', 'forest'];
// :param min_weight => 1.0;
// :param loads => COLLECT { MATCH (s:SynapseSource) WHERE NOT s.name IN ['consensus', 'wordnet'] RETURN s.load };
UNWIND $heads AS head
MATCH (a:Concept {name: head})
OPTIONAL MATCH (a)-[edge]->(b)
WHERE b.name IN $tails AND edge.load IN $loads
  AND (edge.weight >= $min_weight OR edge.relation = 'CoOccursWith')
WITH head, edge.relation AS relation, b.name AS tail, edge.weight AS weight
WHERE tail IS NOT NULL
RETURN head, relation, tail, max(weight) AS heaviest
