// The degrees of equation 3, for many trials at once: how many of a trial's other words each word
// is joined to, in either direction and over any relation. An isolated word has no row.
// $words is every word of every trial.
//
// :param trials => [{id: 0, words: ['leaf', 'ground', 'tree', 'green', 'piano']}]
// :param words => ['leaf', 'ground', 'tree', 'green', 'piano']
// :param min_weight => 1.0
// :param loads => COLLECT { MATCH (source:SynapseSource {name: 'conceptnet'}) RETURN source.load }
UNWIND $trials AS trial
UNWIND trial.words AS word
// Each word is expanded once, however many trials hold it.
WITH word, collect(trial) AS holders
MATCH (a:Concept {name: word})
OPTIONAL MATCH (a)-[edge:ASSERTS]->(b:Concept)
WHERE b.name IN $words AND edge.load IN $loads
  AND (edge.weight >= $min_weight OR edge.relation = 'CoOccursWith')
WITH word, holders, b.name AS other
UNWIND holders AS trial
WITH trial, word, other
WHERE other IN trial.words
// Only outgoing edges were read, as hubs have far more incoming ones. Each counts for both ends.
UNWIND [{word: word, neighbour: other}, {word: other, neighbour: word}] AS link
RETURN trial.id AS id, link.word AS concept, count(DISTINCT link.neighbour) AS degree
