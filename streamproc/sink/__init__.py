"""`streamproc sink`: keeps the current scores in a SQL table."""
