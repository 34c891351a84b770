"""Drawing, from plain values. Imported only when a plot is asked for."""
