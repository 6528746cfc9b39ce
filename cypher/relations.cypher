// How many edges each relation has. Asked only of a graph that an earlier version wrote.
//
// :param loads => COLLECT { MATCH (s:SynapseSource) RETURN s.load };
MATCH (:Concept)-[edge]->(:Concept) WHERE edge.load IN $loads
RETURN edge.relation AS relation, count(*) AS edges
