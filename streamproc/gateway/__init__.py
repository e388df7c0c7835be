"""Events into Kafka and records out of it, for the web server and the Python API."""
