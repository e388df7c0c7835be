"""Event and record types, decoding and validation."""
