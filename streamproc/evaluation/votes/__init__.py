"""How well each model ranks items from their first votes."""
