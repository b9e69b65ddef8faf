"""Microphone arrays: their geometry, their files, and the products that are known by name."""
