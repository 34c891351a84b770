"""What each kind of model can do, and how it is called."""
