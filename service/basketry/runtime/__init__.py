"""What every layer may need while a statement runs: threads, progress, memory and scratch files."""
