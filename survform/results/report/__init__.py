"""Summaries, tables and the data behind figures."""
