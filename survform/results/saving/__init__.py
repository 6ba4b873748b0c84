"""The saved file, and the blurring that makes it safe to share."""
