// Whether any edges belong to no source, and the sources of an earlier format.
RETURN EXISTS { (i:SynapseIngest) WHERE i.retired + coalesce(i.unfinished, []) <> [] },
  COLLECT { MATCH (s:SynapseSource) WHERE s.format < $format RETURN [s.name, s.load] }
