"""Resizing, turning and masking pictures."""
