"""Counting concordant pairs."""
