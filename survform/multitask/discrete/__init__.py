"""Time cut into intervals: the grid, the likelihood and the curves that MTLR and N-MTLR share."""
