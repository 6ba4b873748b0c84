"""Maximising a likelihood."""
