// Every source's edges among the words, for the copy in memory.
UNWIND $words AS word
MATCH (a:Concept {name: word})
OPTIONAL MATCH (a)-[edge]->(b) WHERE b.name IN $words
WITH word, edge.relation AS relation, b.name AS other, edge.weight AS weight, edge.load AS load
WHERE other IS NOT NULL
RETURN word, relation, other, weight, load
