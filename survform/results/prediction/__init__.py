"""The predictions that every regression shares."""
