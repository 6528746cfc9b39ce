// Equation 4, for many trials at once: the edges of meaningful relations among a trial's words,
// best first. The order is weight, the start's rank, the end's rank, then the relation's name.
// An edge that several sources share counts once, at its highest weight.
//
// :param trials => [{id: '0', words: ['leaf', 'ground', 'tree', 'green', 'piano']}];
// :param relations => ['AtLocation', 'UsedFor', 'HasProperty', 'CapableOf', 'PartOf'];
// :param min_weight => 1.0;
// :param loads => COLLECT { MATCH (s:SynapseSource) WHERE NOT s.name IN ['consensus', 'wordnet'] RETURN s.load };
UNWIND $trials AS trial
UNWIND trial.words AS word
MATCH (a:Concept {name: word})
OPTIONAL MATCH (a)-[edge]->(b)
WHERE edge.relation IN $relations AND edge.load IN $loads
  AND (edge.weight >= $min_weight OR edge.relation = 'CoOccursWith')
WITH trial.id AS id, trial.words AS ranked, word, b.name AS other,
  edge.relation AS relation, edge.weight AS weight
WHERE other IN ranked
// Ranks count from the end, because Neo4j's lists start at 0 and the embedded engine's at 1.
UNWIND range(-size(ranked), -1) AS word_rank
WITH id, ranked, word, other, relation, weight, word_rank
WHERE ranked[word_rank] = word
UNWIND range(-size(ranked), -1) AS other_rank
WITH id, ranked, word, other, relation, weight, word_rank, other_rank
WHERE ranked[other_rank] = other
WITH id, word, other, relation, word_rank, other_rank, max(weight) AS weight
RETURN id, word, relation, other, weight
ORDER BY id, weight DESC, word_rank, other_rank, relation
