"""Segment, grade and measure cutting-tool wear from pictures."""
