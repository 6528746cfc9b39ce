// The probability of each kind, for many trials at once: the sum over the concepts of that kind.
// A member is one concept: its senses, further kinds that it is known to be of, and a share for each
// trial. A share is the trial's number * 1000001 + its probability in millionths, so that the
// hierarchy is walked once for all trials, and both engines get the very same sums.
// Lists end in '', because the embedded engine cannot type an empty one.
//
// :param members => [{id: 'goose', senses: ['goose.n.01'], kinds: [''], shares: [400000]}, {id: 'seagull', senses: ['gull.n.02'], kinds: [''], shares: [350000]}];
// :param least => 500000;
// :param loads => COLLECT { MATCH (s:SynapseSource {name: 'wordnet'}) RETURN s.load };
UNWIND $members AS member
WITH member.id AS id, member.senses AS senses, member.kinds AS own, member.shares AS shares
UNWIND senses AS name
OPTIONAL MATCH (sense:Concept {name: name})
OPTIONAL MATCH (sense)-[:KindOf*0..20]->(:Concept)-[known:KnownAs]->(kind:Concept)
WHERE known.load IN $loads
WITH id, own, shares, collect(DISTINCT coalesce(kind.name, '')) AS found
UNWIND found + own AS kind
WITH kind, shares WHERE kind <> ''
UNWIND shares AS share
WITH kind, share / 1000001 AS trial, sum(share % 1000001) AS millionths
WHERE millionths >= $least
RETURN kind, trial, millionths
