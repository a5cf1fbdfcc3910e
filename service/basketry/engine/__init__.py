"""Runs statements: batches their MINEs, splices the results in, and explains them."""
