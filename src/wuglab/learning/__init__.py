"""Vectors from exposures, and their scores on test items."""
