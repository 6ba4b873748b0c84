"""Estimated step curves, with their bands and tables."""
