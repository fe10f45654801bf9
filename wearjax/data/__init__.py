"""Splits, tiles, pairs and the input pipeline."""
