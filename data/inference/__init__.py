"""Infer a table from rows of text: its header, numbers, dates, missing values and totals."""
