"""Export a run as a standalone NumPy or PyTorch script."""
