"""Predicting likes at the moment of posting: the features, `median`, `ols` and `forecast`."""
