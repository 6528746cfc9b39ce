import pytest

from synapse.decoders.consensus.grammar import Parts, parse, subject_for


def test_a_caption_comes_apart():
    assert parse("The image shows a black and white cat with a collar, sitting on a bed.") == Parts(
        subject="A black and white cat",
        head="cat",
        details=(" with a collar",),
        predicates=(" sitting on a bed", " is sitting on a bed"),
        setting=" on a bed",
    )


@pytest.mark.parametrize(
    ("caption", "part", "expected"),
    [
        ("A wooden folding chair in a room.", "subject", "A wooden folding chair"),
        ("A man and a woman are walking on a beach .", "subject", ""),
        ("A table filled with food.", "subject", ""),
        ("Two dogs are running on the grass .", "predicates", (" running on the grass",)),
        ("A girl with a hat runs in a park.", "details", ()),
        ("A woman in a skimpy bathing suit is diving.", "details", (" in a skimpy bathing suit",)),
        ("A man in a red shirt.", "setting", ""),
        ("A banana with a spot on the peel.", "setting", ""),
        ("A cat on the edge of a bed.", "setting", ""),
        ("A cat in a pile of leaves.", "setting", ""),
        ("Calamari rings on a plate.", "setting", " on a plate"),
    ],
)
def test_only_parts_that_stand_alone_are_taken(caption, part, expected):
    assert getattr(parse(caption), part) == expected


@pytest.mark.parametrize(
    ("concept", "subject"),
    [
        ("Ice_Cube", "An ice cube"),
        ("unicycle", "A unicycle"),
        ("hourglass", "An hourglass"),
        ("t-shirt", "A t-shirt"),
        ("tomato sauce", "Tomato sauce"),
        ("tongs", "A pair of tongs"),
        ("mice", "Mice"),
        ("canoe or boat", "A canoe"),
        ("red", None),
        ("running", None),
        ("photograph", None),
        ("n02106662", None),
        ("{x}", None),
    ],
)
def test_a_concept_becomes_a_subject(concept, subject):
    assert subject_for(concept) == subject
