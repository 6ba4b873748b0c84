"""Fitting linear MTLR, and choosing its penalty."""
