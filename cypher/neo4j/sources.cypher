MATCH (source:SynapseSource) RETURN properties(source)
