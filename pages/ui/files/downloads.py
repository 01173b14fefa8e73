"""Downloads that are built in the background on request, and kept until they are fetched.

`st.download_button` is unsuitable. With bytes, every file must be built in advance. With a
callable, any session's reruns can delete the file before the browser fetches it.
"""

from collections.abc import Callable
from dataclasses import dataclass

from data import Refusal
from pages.runtime.scheduler import SCHEDULER
from pages.runtime.tasks import Priority, Task

from .. import browser
from ..errors import report_failure
from ..streamlit_compat import DeltaGenerator
from .served_files import SERVED_FILES, ServedFile

_EVICTED_MESSAGE = "The server needed its memory before your browser fetched it. Ask for it again."

_START_DOWNLOAD_SCRIPT = """(url, name) => {
  window.downloaded ??= new Set();
  if (downloaded.has(url)) return;
  downloaded.add(url);
  Object.assign(document.createElement("a"), { href: url, download: name }).click();
}"""


@dataclass
class Download:
    """A file that is being built, or is waiting to be fetched."""

    file_name: str
    task: Task[ServedFile]
    last_container: DeltaGenerator | None = None  # the container of the last rerun that offered it


class DownloadManager:
    """One session's downloads. They survive reruns and page changes."""

    def __init__(self) -> None:
        self._downloads: list[Download] = []
        self.container: DeltaGenerator | None = None  # for the current rerun's download scripts

    @property
    def pending_tasks(self) -> list[Task[ServedFile]]:
        """The tasks of the downloads that are queued or being built."""
        return [download.task for download in self._downloads if not download.task.future.done()]

    def start_download(self, name: str, build_content: Callable[[], bytes | str]) -> None:
        """Submit `build_content` as a task, and serve its result as the file `name`."""

        def build_and_serve() -> ServedFile:
            with SCHEDULER.open_subtask():
                content = build_content()
            return SERVED_FILES.add_file(
                name, content.encode() if isinstance(content, str) else content
            )

        self._downloads.append(Download(name, SCHEDULER.submit(build_and_serve, Priority.FILES)))

    def deliver_files(self) -> None:
        """Offer each finished file once per rerun until it is fetched, and report failures."""
        for download in [entry for entry in self._downloads if entry.task.future.done()]:
            if error := download.task.future.exception():
                report_failure(f"{download.file_name} could not be made.", error)
            elif not (file := download.task.future.result()).is_fetched:
                if not file.is_deleted:
                    self._offer_file(download, file)
                    continue
                report_failure(
                    f"{download.file_name} was not downloaded.", Refusal(_EVICTED_MESSAGE)
                )
            self._downloads.remove(download)

    def _offer_file(self, download: Download, file: ServedFile) -> None:
        """Send the script that fetches `file`, at most once per rerun."""
        if self.container is None or download.last_container is self.container:
            return
        if download.last_container is None:
            file.restart_grace_period()
        with self.container:
            browser.call_js_function(_START_DOWNLOAD_SCRIPT, file.url, download.file_name)
        download.last_container = self.container
