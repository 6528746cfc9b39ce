// A concept that the user made is shared. Only the ones made here get the label Synapse.
UNWIND $names AS name
MERGE (concept:Concept {name: name}) ON CREATE SET concept:Synapse
WITH ingest, name, min(elementId(concept)) AS node
WITH ingest, collect(name) AS names, collect(node) AS nodes
RETURN names, nodes
