// The far ends of a word's heaviest edges, in either direction. A longer path starts with one.
//
// :param word => 'leaf';
// :param limit => 60;
// :param min_weight => 1.0;
// :param loads => COLLECT { MATCH (s:SynapseSource) WHERE NOT s.name IN ['consensus', 'wordnet'] RETURN s.load };
MATCH (a:Concept {name: $word})-[edge]-(neighbour)
WHERE edge.load IN $loads AND (edge.weight >= $min_weight OR edge.relation = 'CoOccursWith')
RETURN neighbour.name AS name, max(edge.weight) AS weight
ORDER BY weight DESC, name
LIMIT $limit
