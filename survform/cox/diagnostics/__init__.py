"""Residuals, and the test of proportional hazards."""
