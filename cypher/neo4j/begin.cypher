// Takes over from the $previous owner, or from any, and retires the loads that it left unfinished.
MERGE (ingest:SynapseIngest {id: 0}) SET ingest.id = 0
WITH ingest WHERE $previous IS NULL OR ingest.owner = $previous
SET ingest.retired = coalesce(ingest.retired, []) + coalesce(ingest.unfinished, [])
SET ingest.owner = $owner, ingest.unfinished = $loads
RETURN ingest.retired
