"""Ways to run streamproc and the servers it needs."""
