"""Checks against R, simulation studies and benchmarks."""
