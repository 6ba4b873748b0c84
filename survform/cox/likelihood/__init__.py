"""The partial likelihood, under each rule for ties."""
