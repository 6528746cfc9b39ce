// The degrees of equation 3, for many trials at once: how many of a trial's other words each word
// is joined to, in either direction and over any relation. An isolated word has no row.
// `has_fact` marks a word with an edge of $relations: facts.cypher is asked about those alone.
// $words is every word of every trial.
//
// :param trials => [{id: '0', words: ['leaf', 'ground', 'tree', 'green', 'piano']}];
// :param words => ['leaf', 'ground', 'tree', 'green', 'piano'];
// :param relations => ['AtLocation', 'UsedFor', 'HasProperty', 'CapableOf', 'PartOf'];
// :param min_weight => 1.0;
// :param loads => COLLECT { MATCH (s:SynapseSource) WHERE NOT s.name IN ['consensus', 'wordnet'] RETURN s.load };
UNWIND $trials AS trial
UNWIND trial.words AS word
// Trials share a vocabulary, so each word's edges are read once for all that have it.
WITH word, collect(trial) AS trials
MATCH (a:Concept {name: word})
OPTIONAL MATCH (a)-[edge]->(b)
WHERE b.name IN $words AND edge.load IN $loads
  AND (edge.weight >= $min_weight OR edge.relation = 'CoOccursWith')
WITH word, trials, b.name AS other, edge.relation IN $relations AS meaningful
WHERE other IS NOT NULL
UNWIND trials AS trial
WITH trial.id AS id, trial.words AS ranked, word, other, meaningful
WHERE other IN ranked
// Only outgoing edges were read, as hubs have far more incoming ones. Each counts for both ends.
UNWIND [word, other] AS concept
RETURN id, concept,
  count(DISTINCT CASE concept WHEN word THEN other ELSE word END) AS degree,
  max(CASE WHEN meaningful THEN 1 ELSE 0 END) AS has_fact
