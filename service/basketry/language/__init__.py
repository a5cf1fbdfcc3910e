"""From text to queries, and from results back into the surrounding SQL."""
