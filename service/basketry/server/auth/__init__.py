"""Who may connect, and as what."""
