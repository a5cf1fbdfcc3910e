"""Version 3 of the wire protocol, after chapter 55 of the PostgreSQL 15 manual."""
