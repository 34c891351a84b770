"""Metrics: what is asked for, and what that becomes once the unmasked outputs are known."""
