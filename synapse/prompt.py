"""The streams as one prompt."""

from collections.abc import Iterable
from string import Formatter

from synapse.errors import InputError
from synapse.records import NOTHING_TO_CLAIM, Evidence
from synapse.settings import Settings

# The fixed text comes first, so that a model reads it once for all trials.
TEMPLATE = "{rules}\n\n{evidence}\n\nCaption:"

RULES = """\
A person looked at a photograph, and the noisy clues below were decoded from their brain signals. \
Write a caption for the photograph: one plain sentence of 8 to 20 words about a single scene. \
Build it around the best-supported clues and ignore those that do not fit. \
Reply with the caption alone."""
WITHIN_CLAIM_RULES = f"""\
A person looked at a photograph, and the claim below is all that their brain signals support. \
Write it as one plain sentence. Add no object, colour, place or action, and keep every "perhaps". \
If there are no clues, reply: {NOTHING_TO_CLAIM} \
Reply with the caption alone."""
_LIKELIEST = 5
_BRACES = "Double any brace that is meant as text."


def prompt_variables(evidence: Evidence, settings: Settings) -> dict[str, str]:
    """What a template may use: each stream as text, `evidence` (all, with headings) and `rules`."""
    # Unpruned keywords come with their scores, so that the model can prune, as in SENSE.
    scores = evidence.scores if settings.method == "none" else {}
    keywords = [f"{w} ({scores[w]:.2f})" if w in scores else w for w in evidence.kept]
    label = evidence.label or ""
    if label and evidence.label_confidence is not None:
        label += f" (confidence {evidence.label_confidence:.2f})"
    likeliest, claim = list(evidence.probabilities.items())[:_LIKELIEST], evidence.claim
    streams = {
        "exemplars": _bullets([exemplar["caption"] for exemplar in evidence.exemplars]),
        "facts": _bullets([fact["text"] for fact in evidence.facts]),
        "keywords": _one_line(", ".join(keywords)),
        "label": _one_line(label),
        "probabilities": _one_line(", ".join(f"{word} ({share:.2f})" for word, share in likeliest)),
        "claim": _one_line(f"{claim['text']} ({claim['probability']:.2f})") if claim else "",
    }
    headings = {
        "exemplars": "Captions of similar trials, as examples of style:\n",
        "facts": "Common-sense facts:\n",
        "keywords": "Keywords, most likely first: ",
        "label": "Predicted object: ",
        "probabilities": "Likeliest objects, with their probabilities: ",
        "claim": "What the signals support, with its probability: ",
    }
    sections = [headings[name] + text for name, text in streams.items() if text]
    rules = WITHIN_CLAIM_RULES if evidence.within_claim else RULES
    return {**streams, "evidence": "\n\n".join(sections) or "There are no clues.", "rules": rules}


def check_variables(names: Iterable[str]) -> dict[str, str]:
    """Refuse names that no template may use. Returns the variables of a trial with no clues."""
    offered = prompt_variables(Evidence(), Settings.model_construct())
    if unknown := set(names) - offered.keys():
        uses = f"The prompt uses {{{min(unknown)}}}, but the variables are {', '.join(offered)}."
        raise InputError(f"{uses} {_BRACES}")
    return offered


def check_template(template: str) -> str:
    try:
        names = [name for _, name, _, _ in Formatter().parse(template) if name is not None]
        template.format_map(check_variables(names))
    except InputError:
        raise
    except (ValueError, LookupError) as error:
        raise InputError(f"The prompt is no template ({error}). {_BRACES}") from None
    return template


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {_one_line(line)}" for line in lines)


def _one_line(text: str) -> str:
    """A line break in a user's text would let it pose as a heading or a rule."""
    return " ".join(text.split())
