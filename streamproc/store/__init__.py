"""The Redis layout, its scripts and its format version."""
