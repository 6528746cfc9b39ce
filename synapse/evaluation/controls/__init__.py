"""What a decoder would score without the signal."""
