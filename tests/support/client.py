"""A minimal client of Streamlit's websocket protocol, to use the app without a browser."""

import asyncio
import json
import re
import time
import uuid
from typing import Any

import pyarrow as pa
import requests
from streamlit.proto.Alert_pb2 import Alert
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.WidgetStates_pb2 import WidgetState
from websockets.asyncio.client import ClientConnection, connect

from pages.settings.field import ControlGroup
from tests.support.harness import AppServer

TIMEOUT_SECONDS = 300
_PROTO_FIELDS_BY_TYPE = {
    bool: "bool_value",
    int: "double_value",
    float: "double_value",
    str: "string_value",
}


class WebSocketClient:
    """One session. `chart_id` and `alerts` hold the output of its latest rerun."""

    def __init__(self, server: AppServer, socket: ClientConnection) -> None:
        self.server, self.socket = server, socket
        self.session_id = self.query = self.page = self.page_hash = ""
        self.chart_id = ""  # assigned by the server when it built the chart data
        self.alerts: list[str] = []
        self.chart_seconds = 0.0  # from the latest request until its chart arrived
        self._request_time = 0.0
        self._widget_ids: dict[str, str] = {}  # widget name to widget id
        self._widget_states: dict[str, WidgetState] = {}  # by widget id
        self._file_urls: list[str] = []
        self._last_fragment_id = ""

    @staticmethod
    async def connect(server: AppServer) -> WebSocketClient:
        """Open a websocket to `server`, and return a client that has not requested a page yet."""
        websocket_url = server.url.replace("http", "ws") + "/_stcore/stream"
        return WebSocketClient(
            server, await connect(websocket_url, max_size=None, ping_interval=None)
        )

    async def open_page(self, page: str, query: str = "") -> float:
        """Open the page with the slug `page`, and return the rerun's duration in seconds.

        The server applies `query` only on the session's first visit to that page.
        """
        self.page, self.page_hash, self.query, self._widget_states = page, "", query, {}
        self._widget_ids = {}
        return await self._request_rerun()

    def stage_value(self, name: str, value: Any) -> None:
        """Set the value of the widget `name`, to be sent with the next rerun request."""
        widget_id = self._widget_ids[name]
        self._widget_states[widget_id] = WidgetState(
            id=widget_id, **{_PROTO_FIELDS_BY_TYPE[type(value)]: value}
        )

    async def set_value(self, name: str, value: Any) -> float:
        """Set the value of the widget `name`, and return the rerun's duration in seconds."""
        self.stage_value(name, value)
        return await self._request_rerun()

    async def click_button(self, name: str) -> float:
        """Click the button `name`, and return the rerun's duration in seconds."""
        return await self._request_rerun(WidgetState(id=self._widget_ids[name], trigger_value=True))

    async def expand_group(self, group: ControlGroup) -> None:
        """Open All settings and the expander of `group`, whose widgets do not exist until then."""
        for name in dict.fromkeys((ControlGroup.MAIN.name, group.name)):
            await self.set_value(f"fold.{self.page}.{name}", True)

    async def download_file(self, name: str, frame_index: int = 0) -> bytes:
        """Open the Download dialog at `frame_index`, and return the file of its button `name`."""
        request = {"button": "download", "frame": frame_index, "time": 1000 * time.time()}
        request |= {"yaw": 1, "pitch": 0.5, "zoomedPanel": -1}
        await self.set_value("player", json.dumps({"selection": {"request": request}}))
        previous_url_count = len(self._file_urls)
        await self._request_rerun(
            WidgetState(id=self._widget_ids[name], trigger_value=True),
            fragment_id=self._last_fragment_id,
        )
        (url,) = self._file_urls[previous_url_count:]
        response = await asyncio.to_thread(
            requests.get, f"{self.server.url}/{url}", timeout=TIMEOUT_SECONDS
        )
        response.raise_for_status()
        return response.content

    async def upload_file(self, name: str, content: bytes) -> None:
        """Upload `content` as the file `name` to the data uploader, and wait for the rerun."""
        file_id = uuid.uuid4().hex
        await self.expand_group(ControlGroup.DATA)

        def put_file() -> None:
            with requests.Session() as session:
                token = session.get(f"{self.server.url}/_stcore/health").cookies["_streamlit_xsrf"]
                url = f"{self.server.url}/_stcore/upload_file/{self.session_id}/{file_id}"
                files, headers = {"file": (name, content)}, {"X-Xsrftoken": str(token)}
                session.put(
                    url, files=files, headers=headers, timeout=TIMEOUT_SECONDS
                ).raise_for_status()

        await asyncio.to_thread(put_file)
        state = WidgetState(id=self._widget_ids["upload"])
        state.file_uploader_state_value.uploaded_file_info.add(name=name, file_id=file_id)
        await self._request_rerun(state)

    async def _request_rerun(self, *transient_states: WidgetState, fragment_id: str = "") -> float:
        """Request a rerun, and return its duration in seconds.

        `transient_states` are sent with this request only. Raise `RuntimeError` if the page
        renders neither a chart nor an alert.
        """
        message = BackMsg()
        state = message.rerun_script
        state.page_name, state.page_script_hash = self.page, self.page_hash
        state.query_string, state.fragment_id = self.query, fragment_id
        state.widget_states.widgets.extend([*self._widget_states.values(), *transient_states])
        self._request_time, self.chart_id, self.alerts = time.perf_counter(), "", []
        await self.socket.send(message.SerializeToString())
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while self._handle_message(ForwardMsg.FromString(await self.socket.recv(decode=False))):
                pass
        if not (self.chart_id or self.alerts):
            raise RuntimeError(f"No chart or alert was received for {self.page}?{self.query}")
        return time.perf_counter() - self._request_time

    def _handle_message(self, message: ForwardMsg) -> bool:
        """Process `message`, and return whether more messages will follow."""
        match message.WhichOneof("type"):
            case "new_session":
                self.session_id = message.new_session.initialize.session_id
            case "page_info_changed":
                self.query = message.page_info_changed.query_string
            case "navigation":
                self.page_hash = message.navigation.page_script_hash
            case "delta":
                self._handle_delta(message.delta)
            case "script_finished":
                return message.script_finished == ForwardMsg.FINISHED_EARLY_FOR_RERUN
        return True

    def _handle_delta(self, delta: Any) -> None:
        element_type = delta.new_element.WhichOneof("type")
        block = delta.add_block
        element = block.expandable if block.HasField("expandable") else block.tab_container
        element = getattr(delta.new_element, element_type) if element_type else element
        if widget_id := getattr(element, "id", ""):
            key = widget_id.split("-", 2)[2].removeprefix(f"{self.page}.").partition("--")[0]
            self._widget_ids[key] = widget_id
        self._last_fragment_id = delta.fragment_id or self._last_fragment_id
        if element_type == "vega_lite_chart" and not self.chart_id:
            self.chart_seconds = time.perf_counter() - self._request_time
            panels = pa.ipc.open_stream(element.datasets[0].data.data).read_all()
            self.chart_id = (
                panels["run"][0].as_py() if "run" in panels.column_names else self.chart_id
            )
        elif element_type == "html":
            urls = re.findall(r'"(media/[^"]+)"', element.body)
            self._file_urls += [url for url in urls if url not in self._file_urls]
        elif element_type == "alert" and element.format in (Alert.ERROR, Alert.WARNING):
            self.alerts.append(element.body)
        elif element_type == "exception":
            raise RuntimeError(f"The page raised an exception for {self.page}?{self.query}")
