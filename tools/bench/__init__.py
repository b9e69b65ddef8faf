"""The sections of tools/benchmark.py. Each yields lines of (what, figure)."""
