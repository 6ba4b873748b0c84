"""From evaluated variables to the columns of a design, which replays on new data."""
