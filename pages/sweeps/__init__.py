"""Parameter sweeps: train and plot one experiment at many values of one setting."""
