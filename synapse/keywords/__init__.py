"""Equation 1: from a latent to keywords, and the English that they are made of."""
