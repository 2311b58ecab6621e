"""The home of published claims as experiments. Code here may use the public API only."""
