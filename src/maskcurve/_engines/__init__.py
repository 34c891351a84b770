"""Ways to get a model's outputs on variants, behind one interface."""
