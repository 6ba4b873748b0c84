"""What the families' results share: prediction, inference, summaries and saving."""
