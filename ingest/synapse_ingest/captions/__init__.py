"""From a corpus of captions to co-occurrence edges."""
