"""Blocks, groups, segments and orders of plain arrays."""
