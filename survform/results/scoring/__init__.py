"""Scores of a fitted regression on rows that it has not seen."""
