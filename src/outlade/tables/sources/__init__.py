"""One module for each place that rows come from."""
