// A concept's heaviest edges, in an order that is the same each time.
// An edge that several sources share counts once, at its highest weight.
// $relations counts only if $any_relation is false.
//
// :param word => 'leaf';
// :param directions => ['out', 'in'];
// :param any_relation => false;
// :param relations => ['PartOf', 'AtLocation'];
// :param min_weight => 1.0;
// :param limit => 50;
// :param loads => COLLECT { MATCH (s:SynapseSource) WHERE NOT s.name IN ['consensus', 'wordnet'] RETURN s.load };
UNWIND [$word] AS word
MATCH (concept:Concept {name: word})
// The embedded engine cannot tell an undirected match's ends apart, so each way is read by itself.
UNWIND $directions AS direction
OPTIONAL MATCH (concept)-[leaving]->(b:Concept) WHERE direction = 'out'
WITH word, concept, direction, b.name AS target,
  leaving.relation AS relation, leaving.weight AS weight, leaving.load AS load
OPTIONAL MATCH (concept)<-[arriving]-(a:Concept) WHERE direction = 'in'
WITH coalesce(a.name, word) AS head, coalesce(target, word) AS tail,
  coalesce(relation, arriving.relation) AS relation, coalesce(weight, arriving.weight) AS weight,
  coalesce(load, arriving.load) AS load
WHERE load IN $loads AND weight >= $min_weight
  AND ($any_relation OR relation IN $relations)
RETURN head, relation, tail, max(weight) AS heaviest
ORDER BY heaviest DESC, head, tail, relation
// The caller skips to its page: Ladybug 0.22 crashes on a SKIP far past the last row.
LIMIT $limit
