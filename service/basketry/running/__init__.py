"""Runs statements that hold MINEs: binds them, batches them, and splices their results in."""
