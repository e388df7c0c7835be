"""Compares the models on a site's own history, and reports the result."""
