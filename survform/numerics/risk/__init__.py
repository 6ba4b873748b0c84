"""The time axis: ties, risk sets and Kaplan-Meier."""
