"""Plumbing that knows nothing of audio."""
