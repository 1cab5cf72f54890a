"""Pixels to subbands."""
