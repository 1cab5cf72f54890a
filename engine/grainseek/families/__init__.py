"""Distributions, one file each: fit, divergence and embedding."""
