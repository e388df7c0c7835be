"""Pure maths on arrays, one file a model."""
