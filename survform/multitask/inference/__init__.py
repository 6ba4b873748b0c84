"""The standard errors and tests of linear MTLR."""
