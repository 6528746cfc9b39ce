// The one step in which an ingest takes effect: it names the new loads and retires the old.
OPTIONAL MATCH (old:SynapseSource) WHERE old.name IN $added + $removed
WITH ingest, collect(old) AS olds, collect(old.load) AS loads
SET ingest.retired = ingest.retired + loads, ingest.unfinished = []
FOREACH (gone IN [old IN olds WHERE old.name IN $removed] | DETACH DELETE gone)
FOREACH (new IN $fields | MERGE (source:SynapseSource {name: new.name}) SET source += new)
RETURN ingest.retired
