// Ends are found by id and edges are created outright: no index look-up, no MERGE.
UNWIND range(0, size($start) - 1) AS row
MATCH (a) WHERE elementId(a) = $start[row]
MATCH (b) WHERE elementId(b) = $end[row]
CREATE (a)-[:$($type) {relation: $relation[row], weight: $weight[row], load: $load}]->(b)
WITH count(*) AS created WHERE created = size($start)
RETURN created
