"""Checks that refuse data with no sensible reading, and warn of what may be a slip."""
