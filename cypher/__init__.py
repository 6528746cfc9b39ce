"""Every Cypher query that SYNAPSE runs, one commented file each."""
