"""2D classifier: a network learns to divide the plane between classes."""
