"""Items, settling, evidence and lists: events in, changes and records out. No I/O and no clock."""
