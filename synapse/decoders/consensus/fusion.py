"""The candidates: indexed captions about the topic, and new ones fused from their parts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from synapse.decoders.consensus.grammar import Parts, parse, without_preamble
from synapse.decoders.consensus.risk import Expectation
from synapse.decoders.consensus.support import Support
from synapse.keywords.text import content_words

_CAPTIONS = 30  # that give their parts
_GROUPS = 3
_CHOICES = 3  # for each part of a sentence


def candidates(support: Support, expectation: Expectation) -> Iterator[str]:
    topic = support.topic()
    captions = expectation.best(topic.captions, _CAPTIONS)
    yield from map(without_preamble, captions)

    by_head = defaultdict(list)
    for parts in map(parse, captions):
        if parts.subject:
            by_head[parts.head, parts.singular].append(parts)
    groups = sorted(by_head.values(), key=len, reverse=True)[:_GROUPS]
    if topic.subject:
        groups.append([Parts(topic.subject)])
    # Flickr's captions, among others, put a space before the full stop.
    stop = " ." if any(caption.endswith(" .") for caption in captions) else "."
    for group in groups:
        yield from (sentence + stop for sentence in _fuse(group, topic.settings, expectation))


def _fuse(
    group: Sequence[Parts], settings: Sequence[str], expectation: Expectation
) -> Iterator[str]:
    """A subject, then at most one detail and one action or setting, with no word said twice."""
    subjects = expectation.best((parts.subject for parts in group), _CHOICES)

    def choices(phrases: Iterable[str]) -> list[str]:
        best = expectation.best((subjects[0] + phrase for phrase in phrases if phrase), _CHOICES)
        return ["", *(text.removeprefix(subjects[0]) for text in best)]

    details = choices(detail for parts in group for detail in parts.details)
    endings = choices([*settings, *(e for p in group for e in (*p.predicates, p.setting))])
    said = {phrase: set(content_words(phrase)) for phrase in (*subjects, *details, *endings)}
    for subject, detail, ending in product(subjects, details, endings):
        if not (said[subject] & said[detail] or (said[subject] | said[detail]) & said[ending]):
            yield subject + (detail.removesuffix(" on it") if ending else detail) + ending
