"""The public studies: check, prepare, evaluate, summarise."""
