"""The stages that every kind of work goes through, and the public functions."""
