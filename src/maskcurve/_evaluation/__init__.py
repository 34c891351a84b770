"""From a checked problem to an evaluator, which runs its batches."""
