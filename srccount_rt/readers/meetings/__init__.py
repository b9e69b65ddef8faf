"""Meetings, with their seats and turns, and the file that remembers them. docs/meetings.md describes both."""
