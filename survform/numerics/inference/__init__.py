"""Covariance matrices, and the tails of distributions."""
