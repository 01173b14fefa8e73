"""A TCP proxy on loopback that adds latency to a server."""

import asyncio
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from tests.support.harness import AppServer, find_free_port

_MAX_QUEUED_CHUNK_COUNT = 64  # beyond this, the sender blocks, as on a real network


async def _forward_with_delay(
    source: asyncio.StreamReader, sink: asyncio.StreamWriter, delay_seconds: float
) -> None:
    chunks: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(_MAX_QUEUED_CHUNK_COUNT)

    async def read_chunks() -> None:
        with suppress(OSError):
            while chunk := await source.read(2**16):
                await chunks.put((time.monotonic() + delay_seconds, chunk))
        await chunks.put((0, b""))

    read_task = asyncio.create_task(read_chunks())
    try:
        while (item := await chunks.get())[1]:
            await asyncio.sleep(item[0] - time.monotonic())
            sink.write(item[1])
            await sink.drain()
    finally:
        read_task.cancel()
        sink.close()


@contextmanager
def start_latency_proxy(server: AppServer, round_trip_seconds: float) -> Iterator[AppServer]:
    """Yield `server` at a proxy's port, with `round_trip_seconds` of added latency."""
    port, listening, finished = find_free_port(), threading.Event(), threading.Event()

    async def relay_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.CancelledError):
            upstream_reader, upstream_writer = await asyncio.open_connection(
                "127.0.0.1", server.port
            )
            await asyncio.gather(
                _forward_with_delay(reader, upstream_writer, round_trip_seconds / 2),
                _forward_with_delay(upstream_reader, writer, round_trip_seconds / 2),
            )
        writer.close()

    async def serve_connections() -> None:
        listener = await asyncio.start_server(relay_connection, "127.0.0.1", port)
        listening.set()
        await asyncio.to_thread(finished.wait)
        listener.close()

    thread = threading.Thread(target=lambda: asyncio.run(serve_connections()))
    thread.start()
    listening.wait()
    try:
        yield replace(server, url=f"http://127.0.0.1:{port}", round_trip_seconds=round_trip_seconds)
    finally:
        finished.set()
        thread.join()
