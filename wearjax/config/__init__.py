"""Defaults, presets and overrides."""
