// Every edge of the loads. It restores a source whose Parquet copy is damaged.
//
// :param loads => COLLECT { MATCH (s:SynapseSource {name: 'conceptnet'}) RETURN s.load };
MATCH (a:Concept)-[edge]->(b:Concept)
WHERE edge.load IN $loads
RETURN a.name AS head, edge.relation AS relation, b.name AS tail, edge.weight AS weight
