"""Alembic revisions of the catalog, in versions/ as NNNN_what.py with the revision id NNNN.

They run offline, as SQL text, so a revision cannot read rows in Python.
"""
