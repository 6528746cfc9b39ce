"""From per-trial scores to means, gains and intervals."""
