"""Showing every stage of one trial."""
