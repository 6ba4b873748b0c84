"""A Cox model's baseline hazard, and its curves with their variance."""
