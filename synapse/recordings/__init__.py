"""Trials from raw recordings and from public data sets."""
