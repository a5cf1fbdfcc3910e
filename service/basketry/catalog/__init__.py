"""The definitions of mining views, kept in the database that holds the views."""
