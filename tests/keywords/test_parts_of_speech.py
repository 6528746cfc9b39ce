from textblob.en import lexicon, parser

from synapse.keywords.parts_of_speech import part_of_speech


def test_every_word_has_the_role_that_textblob_gave_it():
    """Version 0.1.0 asked TextBlob, so concepts and vocabularies stay as they were."""
    known = {word.lower() for word in lexicon if word.isalpha()}
    roles = {"NN": "noun", "VB": "verb", "JJ": "adjective"}
    for word in known | {f"zq{word}" for word in known}:
        assert part_of_speech(word) == roles.get(parser.find_tags([word])[0][1][:2]), word
