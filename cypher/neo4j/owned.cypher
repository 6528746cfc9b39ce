// Goes before each write: takes a lock, and yields no row once another ingest has taken over.
MATCH (ingest:SynapseIngest {id: 0}) SET ingest.id = 0
WITH ingest WHERE ingest.owner = $owner
