"""One module for each family of metrics. Any `Metric` in this package is built in."""
