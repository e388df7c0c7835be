"""The maths of likes, one file a model or statistic."""
