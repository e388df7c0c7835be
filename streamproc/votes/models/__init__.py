"""The maths of votes, one file a model. Nothing here sees the engine's state."""
