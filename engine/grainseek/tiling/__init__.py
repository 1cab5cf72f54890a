"""Cutting a large image into overlapping tiles, each with its signature."""
