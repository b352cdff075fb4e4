"""The peers' own code."""
