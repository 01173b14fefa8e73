"""Throttle incoming uploads, parse them in the background, and then delete them."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from data.limits import MAX_FILE_BYTES
from pages.experiments.table_uploads import TABLE_STORE, merge_array_uploads, read_table_upload
from pages.experiments.tables import Table, TableUpload
from pages.runtime.scheduler import SCHEDULER
from pages.runtime.tasks import Priority, Task

from .. import streamlit_compat
from ..state.session import evict_tables_to_fit
from ..streamlit_compat import UploadedFile

_MAX_UNREAD_BYTES = 2 * MAX_FILE_BYTES  # received or in transit, and not yet parsed
_MAX_ADMISSION_WAIT_SECONDS = 5  # at the head of the queue, in case those bytes are never read


def submit_uploaded_files(
    session_id: str,
    files: Sequence[UploadedFile],
    previous: Task[Table] | Table | None,
    language: str,
) -> Task[Table]:
    """Parse and then delete `files` in the background, where a rerun cannot interrupt it.

    An array is merged with `previous`, if the two form a pair of X and y. `language` is the
    browser's locale.
    """
    remove_upload = streamlit_compat.create_upload_remover(session_id)

    def read_table() -> Table:
        previous_table = previous
        if isinstance(previous_table, Task):
            future = previous_table.future
            SCHEDULER.wait_for_tasks([previous_table])
            previous_table = None if future.exception() else future.result()
        try:
            upload = TableUpload([(file.name, file.getvalue()) for file in files], language)
            return merge_array_uploads(read_table_upload(upload), previous_table)
        finally:
            for file in files:
                remove_upload(file.file_id)
                file.close()

    return submit_table_read(session_id, read_table)


def submit_pasted_text(session_id: str, text: str) -> Task[Table]:
    """Parse `text` as a table in the background."""
    return submit_table_read(
        session_id, lambda: read_table_upload(TableUpload([("pasted cells", text.encode())]))
    )


def submit_parse_answer(session_id: str, upload: TableUpload, key: str, answer: str) -> Task[Table]:
    """Parse `upload` again in the background, with `answer` to the question `key`."""
    answers = {} if key == "sheet" else upload.answers  # they applied to the previous sheet
    return submit_table_read(
        session_id, lambda: read_table_upload(replace(upload, answers={**answers, key: answer}))
    )


def submit_table_read(session_id: str, read_table: Callable[[], Table]) -> Task[Table]:
    """Run `read_table` in the background, and charge its table to the session's storage."""

    def read_and_store() -> Table:
        table = read_table()
        evict_tables_to_fit(table)
        TABLE_STORE.add_table(session_id, table)
        return table

    return SCHEDULER.submit(read_and_store, Priority.FILES)


def install_upload_throttle() -> None:
    """Limit the total size of unread uploads, and keep them in memory.

    By default Streamlit receives all uploads concurrently, and spools large ones to disk. A
    throttled upload is not received yet, so its bytes stay in the browser.
    """
    admission_lock, arriving = asyncio.Lock(), 0

    def get_unread_bytes() -> int:
        return arriving + streamlit_compat.get_upload_byte_count()

    @asynccontextmanager
    async def admit_upload(content_length: int | None) -> AsyncIterator[None]:
        nonlocal arriving
        byte_count = MAX_FILE_BYTES if content_length is None else content_length
        async with admission_lock:
            deadline = time.monotonic() + _MAX_ADMISSION_WAIT_SECONDS
            while (
                get_unread_bytes() + byte_count > _MAX_UNREAD_BYTES and time.monotonic() < deadline
            ):
                await asyncio.sleep(0.05)
        arriving += byte_count
        try:
            yield
        finally:
            arriving -= byte_count

    streamlit_compat.wrap_upload_parser(2 * MAX_FILE_BYTES, admit_upload)
