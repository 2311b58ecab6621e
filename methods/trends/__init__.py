"""Smooth curves through the genes, against their abundance."""
