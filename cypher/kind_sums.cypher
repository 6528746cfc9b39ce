// The probability of each kind, for many trials at once: the sum over the concepts of that kind.
// A member is one concept: its kinds, from kinds.cypher, and a share for each trial. A share is the
// trial's number * 1000001 + its probability in millionths, so that both engines get the same sums.
//
// :param members => [{kinds: ['bird', 'animal'], shares: [400000]}, {kinds: ['bird'], shares: [350000]}];
// :param least => 500000;
UNWIND $members AS member
WITH member.kinds AS kinds, member.shares AS shares
UNWIND kinds AS kind
UNWIND shares AS share
WITH kind, share / 1000001 AS trial, sum(share % 1000001) AS millionths
WHERE millionths >= $least
RETURN kind, trial, millionths
