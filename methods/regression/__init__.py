"""Negative-binomial regressions of each gene, for the methods that fit them."""
