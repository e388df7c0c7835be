"""Predicting from votes. `likes/` has the same five files: state, features, predict, learn and records."""
