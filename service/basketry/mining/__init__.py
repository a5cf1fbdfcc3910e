"""Compiled kernels over integer arrays. Nothing here knows SQL."""
