"""Counts first, then scores."""
