"""Deep networks: why many layers fail to train, and what cures them."""
