"""From a formula's text to its terms, before any data is read."""
