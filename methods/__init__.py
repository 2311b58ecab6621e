"""Counts in, a lazy normalised matrix out. Any `Method` with a `name` in this package is built in."""
