"""The rows that a model uses, with their response, weights, subjects and groups."""
