"""The suites of `python -m tools.evaluate`, and what is scored on them. Nothing here shares code with training."""
