"""Coefficients with their variance, tests, contrasts and effects."""
