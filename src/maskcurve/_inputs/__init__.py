"""The edge: frames, names, cuts and estimators become plain arrays and functions."""
