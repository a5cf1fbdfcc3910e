"""What one client's statements do. This layer knows no sockets."""
