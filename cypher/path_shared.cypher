// The concepts that are joined to both words, in either direction, by the heaviest pairs of edges.
//
// :param start => 'leaf';
// :param finish => 'forest';
// :param limit => 60;
// :param min_weight => 1.0;
// :param loads => COLLECT { MATCH (s:SynapseSource) WHERE NOT s.name IN ['consensus', 'wordnet'] RETURN s.load };
MATCH (a:Concept {name: $start})-[first]-(between)-[second]-(b:Concept {name: $finish})
WHERE first.load IN $loads AND (first.weight >= $min_weight OR first.relation = 'CoOccursWith')
  AND second.load IN $loads AND (second.weight >= $min_weight OR second.relation = 'CoOccursWith')
WITH between.name AS name, max(first.weight) AS there, max(second.weight) AS back
RETURN name, there, back
ORDER BY there * back DESC, name
LIMIT $limit
