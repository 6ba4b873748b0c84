"""Columns that come from outside the R engine: formulaic, patsy and ready-made matrices."""
