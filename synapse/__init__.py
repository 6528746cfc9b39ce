"""Turn noisy brain-signal decodes into captions."""
