MATCH (:Concept)-[edge]->(:Concept) WHERE edge.load IN $retired
CALL (edge) { DELETE edge } IN TRANSACTIONS OF $batch ROWS
