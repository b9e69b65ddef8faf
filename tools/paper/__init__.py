"""The parts of tools/reproduce_paper.py."""
