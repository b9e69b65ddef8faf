"""The published method: `--mode paper`, and the cold run."""
