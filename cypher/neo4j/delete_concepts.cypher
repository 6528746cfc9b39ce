// A concept to which the user has added anything stays. The last batch ends the clearing.
CALL () {
  MATCH (concept:Concept:Synapse)
  WHERE NOT (concept)--() AND keys(concept) = ['name']
    AND all(label IN labels(concept) WHERE label = 'Concept' OR label STARTS WITH 'Synapse')
  WITH concept LIMIT $batch
  DELETE concept
  RETURN count(*) AS deleted
}
SET ingest.retired = CASE deleted WHEN 0 THEN [] ELSE ingest.retired END
RETURN deleted
