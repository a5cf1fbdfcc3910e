"""Compiled kernels over integer arrays. Nothing here knows SQL. See docs/search.md."""
