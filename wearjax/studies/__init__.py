"""Grids of cross-validated runs, and their tables."""
