"""What a guest may read and call."""
