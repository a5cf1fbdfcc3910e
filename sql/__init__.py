"""SQL that ships with Basketry."""
