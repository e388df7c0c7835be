"""A site's own tables and topics: which column is which field, and how its cells are read."""
