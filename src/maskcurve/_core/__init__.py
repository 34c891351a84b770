"""Sets, losses, nulls and summaries, on plain ndarrays."""
