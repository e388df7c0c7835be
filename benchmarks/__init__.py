"""streamproc beside other stream processors, and beside the floor of only reading the same events."""
