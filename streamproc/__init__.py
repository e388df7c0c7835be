"""Tells a site which of its new items will end up popular."""
