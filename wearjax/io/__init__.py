"""Readers for users' images, annotations and tables."""
