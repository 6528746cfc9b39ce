// The concepts that are joined to both words, in either direction, by the heaviest pairs of edges.
//
// :param start => 'leaf';
// :param finish => 'forest';
// :param limit => 60;
// :param min_weight => 1.0;
// :param loads => COLLECT { MATCH (s:SynapseSource) WHERE NOT s.name IN ['consensus', 'wordnet'] RETURN s.load };
// Each word's edges are read by themselves: where it filters an edge and then follows another,
// Ladybug 0.22 gives wrong rows.
UNWIND [$start, $finish] AS word
MATCH (a:Concept {name: word})
OPTIONAL MATCH (a)-[edge]-(between)
WHERE edge.load IN $loads AND (edge.weight >= $min_weight OR edge.relation = 'CoOccursWith')
WITH between,
  max(CASE word WHEN $start THEN edge.weight END) AS there,
  max(CASE word WHEN $finish THEN edge.weight END) AS back
WHERE there IS NOT NULL AND back IS NOT NULL
RETURN between.name AS name, there, back
ORDER BY there * back DESC, name
LIMIT $limit
