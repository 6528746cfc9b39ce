"""Records as people read them in a terminal."""

from synapse.denoising.pruning import reason
from synapse.records import Record


def printable(text: object) -> str:
    """Users' text without the control characters that a terminal would obey."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def verdict(record: Record, word: str) -> str:
    return f"{'kept' if word in record['kept'] else 'dropped':7}  {reason(record, word)}"


def denoised(record: Record) -> str:
    """A table of the words in rank order, then the facts."""
    pairs = list(zip(record.get("keywords", []), record.get("scores", []), strict=False))
    scores = dict(reversed(pairs))  # a repeated word has the score of its best rank
    width = max((len(printable(word)) for word in ["word", *record["degree"]]), default=0)
    lines = [f"Trial {printable(record['id'])}"] if "id" in record else []
    lines.append(f"{'word':{width}}{'   score' if scores else ''}  degree  verdict")
    for word, degree in record["degree"].items():
        score = f"{scores[word]:8.3f}" if scores else ""
        lines.append(f"{printable(word):{width}}{score}  {degree:6}  {verdict(record, word)}")
    if record["facts"]:
        lines.append("Facts:")
        lines += [f"  {printable(f['text'])} (weight {f['weight']:g})" for f in record["facts"]]
    return "\n".join(lines)
