"""Gives the names in a query their meaning: types of columns, and what it reads and writes."""
