"""Results for people: readable cells, HTML tables and plots."""
