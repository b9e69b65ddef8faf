"""The live service behind `srccount run`."""
