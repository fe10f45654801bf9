"""Seeded generators of data folders."""
