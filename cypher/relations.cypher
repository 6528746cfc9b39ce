// The relations that the loads use. Asked only of a graph whose sources do not list them.
//
// :param loads => COLLECT { MATCH (s:SynapseSource) WHERE s.name <> 'consensus' RETURN s.load }
MATCH (:Concept)-[edge:ASSERTS]->(:Concept)
WHERE edge.load IN $loads
RETURN DISTINCT edge.relation AS relation
