"""Trained runs, restored and applied to images."""
