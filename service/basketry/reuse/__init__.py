"""What a statement can take over from earlier ones, and how it knows that to be sound."""
