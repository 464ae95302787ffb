"""Scores, the units that they were sampled over and a contrast in; an estimate and a verdict out.

docs/statistics.md gives the method and the reasons for it.
"""
