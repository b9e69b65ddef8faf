"""Recordings and logs, summed up for people and programs."""
