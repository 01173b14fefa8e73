"""Resources that all sessions share: the cache, worker processes and memory."""
