"""`basketry serve`: a front end that speaks PostgreSQL's protocol."""
