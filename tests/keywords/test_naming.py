import pytest

from synapse.keywords.naming import head_of, setting_of, subject_for


@pytest.mark.parametrize(
    ("caption", "head", "setting"),
    [
        ("A white sail on a boat.", "sail", " on a boat"),
        ("A wooden folding chair in a small room .", "chair", " in a small room"),
        ("A black and white cat sitting on a bed.", "cat", " on a bed"),
        ("A pile of walnuts.", "walnut", ""),
        ("A banana with a spot on the peel.", "banana", ""),
        ("A cat in a pile of leaves.", "cat", ""),
        ("...", None, ""),
    ],
)
def test_what_a_caption_is_about_and_where(caption, head, setting):
    assert (head_of(caption), setting_of(caption)) == (head, setting)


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
