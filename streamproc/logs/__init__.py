"""Reading, sorting, simulating and replaying files."""
