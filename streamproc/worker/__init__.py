"""Being a worker: sharing the work, merging partitions, scoring, committing and publishing."""
