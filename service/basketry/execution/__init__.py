"""Carries queries out: scan, mine, and shape the patterns as Arrow."""
