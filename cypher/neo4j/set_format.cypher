MATCH (source:SynapseSource {name: $name}) SET source += $fields
RETURN COUNT { ()-[:ASSERTS]->() }
