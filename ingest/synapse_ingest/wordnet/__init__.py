"""From WordNet to the senses of nouns and their kinds."""
