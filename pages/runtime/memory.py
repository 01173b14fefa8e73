"""Thread and allocator configuration for a server with few cores and little memory."""

import ctypes
import gc
import platform
import sys

# Lazy, because workers import this module and need neither package.
lazy import pyarrow as pa
lazy from threadpoolctl import threadpool_limits

_M_ARENA_MAX = -8  # from glibc's malloc.h
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def limit_blas_threads() -> None:
    """Limit BLAS to one thread. On small matrices, more would only spin and occupy cores."""
    threadpool_limits(1, "blas")


def configure_process() -> None:
    """Configure the server process's BLAS threads, thread switch interval and allocators."""
    limit_blas_threads()
    # NumPy releases the GIL at nearly every call. While another thread parses a large file,
    # each call would wait for the default switch interval of 5 ms.
    sys.setswitchinterval(0.0005)
    # Streamlit starts a thread for each rerun, and allocators retain freed memory per thread.
    # With a classroom of concurrent sessions, that would add over 100 MB.
    pa.set_memory_pool(pa.system_memory_pool())
    gc.freeze()  # the imported modules live for ever, so no collection needs to visit them
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 2)


def release_free_memory() -> None:
    """Return freed heap memory to the operating system, which glibc does only on request."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
