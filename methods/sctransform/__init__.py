"""sctransform: Pearson residuals of a regularised negative-binomial regression on depth."""
