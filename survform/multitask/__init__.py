"""Multi-task logistic regression, and what it shares with its neural version."""
