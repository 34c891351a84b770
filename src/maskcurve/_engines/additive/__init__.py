"""The engine for models that start with a sum over columns."""
