// The names that several concepts share, which stand in the way of the uniqueness constraint.
MATCH (concept:Concept) WHERE concept.name IS NOT NULL
WITH concept.name AS name, count(*) AS nodes WHERE nodes > 1
RETURN name ORDER BY name
