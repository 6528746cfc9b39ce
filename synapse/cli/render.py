"""Records as people read them in a terminal."""

from synapse.denoising.pruning import reason
from synapse.records import NOTHING_TO_CLAIM, Record, claim_flows


def printable(text: object) -> str:
    """Users' text without the control characters that a terminal would obey."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def verdict(record: Record, word: str) -> str:
    return f"{'kept' if word in record['kept'] else 'dropped':7}  {reason(record, word)}"


def claimed(record: Record) -> list[str]:
    """The claim, and the words whose probabilities flow up into it."""
    if "claim" not in record:
        return []
    if (claim := record["claim"]) is None:
        return [f"Claim: none. {NOTHING_TO_CLAIM}"]
    lines = [f"Claim: {printable(claim['text'])} (probability {claim['probability']:.2f})"]
    if flows := claim_flows(record):
        width = max(len(printable(word)) for word in flows)
        joints = ["─┬─▶ " + printable(claim["concept"]), *["─┤"] * (len(flows) - 2), "─┘"]
        for (word, share), joint in zip(flows.items(), joints, strict=True):
            lines.append(f"  {printable(word):{width}} {share:.2f} {joint}")
    return lines


def denoised(record: Record) -> str:
    """The claim, a table of the words in rank order, then the facts."""
    pairs = list(zip(record.get("keywords", []), record.get("scores", []), strict=False))
    scores = dict(reversed(pairs))  # a repeated word has the score of its best rank
    width = max((len(printable(word)) for word in ["word", *record["degree"]]), default=0)
    lines = [f"Trial {printable(record['id'])}"] if "id" in record else []
    lines += [f"Pooled from {record['pooled']:,} trials"] if "pooled" in record else []
    lines += claimed(record)
    lines.append(f"{'word':{width}}{'   score' if scores else ''}  degree  verdict")
    for word, degree in record["degree"].items():
        score = f"{scores[word]:8.3f}" if scores else ""
        lines.append(f"{printable(word):{width}}{score}  {degree:6}  {verdict(record, word)}")
    if record["facts"]:
        lines.append("Facts:")
        lines += [f"  {printable(f['text'])} (weight {f['weight']:g})" for f in record["facts"]]
    return "\n".join(lines)
