"""Predicting likes. `votes/` has the same five files: state, features, predict, learn and records.

The engine's loop only lists *steps*: posts, changes of likes, endings, follows, check-ins and erasures. A second kernel
then takes them in the same order, so a site without likes never compiles or runs it. A step that has been taken is a
lesson, which other workers learn with the same kernel.
"""
