// Keeps look-ups quick in a database that cannot have the constraint.
CREATE INDEX concept_name IF NOT EXISTS FOR (concept:Concept) ON (concept.name)
