"""A minimal topic. Copy this directory into `pages/topics/`; its name must equal the slug."""
