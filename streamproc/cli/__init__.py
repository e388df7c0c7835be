"""Argument handling, one file a command."""
