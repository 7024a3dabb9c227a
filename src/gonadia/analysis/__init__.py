"""Cycles and group statistics: tables in, tables out."""

ALPHA = 0.05  # of all the comparisons of a study together; intervals are at 1 - ALPHA
