"""Steps that follow any method, as in `log1p+hvg+zscore`, and the named methods that they make."""
