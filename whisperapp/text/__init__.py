"""Tokens, languages and words."""
