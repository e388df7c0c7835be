"""What votes and likes share: the state's containers, ballots, deadlines, ridge regression and erasure."""
