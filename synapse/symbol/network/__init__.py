"""SYMBOL's encoders, consensus branch and losses."""
