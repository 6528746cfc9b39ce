// Batched by concept: a batch of edges would first be collected whole, in the server's heap.
MATCH (a:Concept)
CALL (a) { MATCH (a)-[edge]->(:Concept) WHERE edge.load IN $retired DELETE edge }
IN TRANSACTIONS OF 1000 ROWS
