"""Counts with known truth, and known changes to real counts."""
