"""Captions for audio that is still arriving."""
