"""Reads transaction data as people have it into a table, all or nothing."""
