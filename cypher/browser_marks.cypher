// For Neo4j Browser, which colours a node by its labels alone: mark a trial's words, in place of
// the last trial's. This writes labels, which SYNAPSE never reads.
//
// :param protected => ['leaf'];
// :param kept => ['tree'];
// :param dropped => ['piano'];
// :param claim => ['plant'];
// :param members => ['tree', 'moss'];
OPTIONAL MATCH (old:SynapseProtected|SynapseKept|SynapseDropped|SynapseClaim|SynapseMember)
REMOVE old:SynapseProtected:SynapseKept:SynapseDropped:SynapseClaim:SynapseMember
WITH count(*) AS cleared
UNWIND [
  ['SynapseProtected', $protected], ['SynapseKept', $kept], ['SynapseDropped', $dropped],
  ['SynapseClaim', $claim], ['SynapseMember', $members]
] AS mark
WITH mark[0] AS label, mark[1] AS names
MATCH (concept:Concept) WHERE concept.name IN names
SET concept:$(label)
