"""Residuals of count models: the formula that most share, and the methods."""
