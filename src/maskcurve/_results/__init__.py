"""Frozen results and their printed forms."""
