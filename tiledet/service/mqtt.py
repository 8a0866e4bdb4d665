"""Keeps a broker up to date with a site, through the broker's outages."""

import json
import logging
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from threading import Event
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from tiledet.service.entities import Json, discovery_message, entities, identifier, topic
from tiledet.service.site import Mqtt

KEEPALIVE = 15  # s; the broker sends the last will after one and a half of these
SLOWEST_RETRY = 5  # s
FAREWELL = 2.0  # s that a stop waits for the broker

log = logging.getLogger(__name__)


class Bridge:
    """Connects in a thread of its own, and tells `report` of each `broker online` and `broker offline`."""

    def __init__(self, broker: Mqtt, site_name: str, report: Callable[[Json], None]) -> None:
        self._prefix = broker.prefix or topic("tiledet", site_name)
        self._status, self._node = topic(self._prefix, "status"), identifier(self._prefix)
        self._discovery, self._site_name, self._report = broker.discovery, site_name, report
        self._retained: dict[str, str] = {}  # what the broker has been sent on this connection
        self._announced: dict[
            str, str
        ] = {}  # each discovery topic that the broker holds, and its state topic
        self._found: deque[MQTTMessage] = deque()
        self._is_new = Event()
        self._is_online: bool | None = None

        client = self._client = Client(CallbackAPIVersion.VERSION2, self._node)
        client.on_connect, client.on_message = self._connected, self._received
        client.on_connect_fail = lambda *_: self._changed("no connection")
        client.on_disconnect = lambda *_: self._changed("connection lost")
        client.will_set(self._status, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, SLOWEST_RETRY)
        if broker.username:
            password = broker.password.get_secret_value() if broker.password else None
            client.username_pw_set(broker.username, password)
        if broker.tls:
            client.tls_set()
        client.connect_async(broker.host, broker.port, KEEPALIVE)
        client.loop_start()

    def publish(self, state: Json, news: deque[Json]) -> None:
        """Send what has changed, and the `news`."""
        if not self._client.is_connected():
            return
        if self._is_new.is_set():  # The broker may have forgotten everything.
            self._is_new.clear()
            self._retained.clear()
        present = set()
        for entity in entities(state):
            state_topic = topic(self._prefix, *entity.path)
            present.add(state_topic)
            if state_topic not in self._retained:
                address = (
                    f"{self._discovery}/{entity.component}/{self._node}/{identifier(state_topic)}/config"
                )
                self._announced[address] = state_topic
                self._retain(address, json.dumps(discovery_message(entity, self._prefix, self._site_name)))
            self._retain(state_topic, entity.payload)
        self._retain(self._status, "online")
        # An offline camera's model may not have loaded, and its seats would then seem to be deleted.
        if all(camera["status"] != "offline" for camera in state["cameras"].values()):
            self._withdraw_all_but(present)
        while news:
            self._client.publish(topic(self._prefix, "event"), json.dumps(news.popleft()), qos=1)

    def close(self) -> None:
        self._client.on_disconnect = None
        if self._client.is_connected():
            with suppress(RuntimeError):  # The connection has just gone, so the will says it.
                self._client.publish(self._status, "offline", qos=1, retain=True).wait_for_publish(FAREWELL)
        self._client.disconnect()
        self._client.loop_stop()

    def _retain(self, address: str, payload: str) -> None:
        # Without acknowledgement: every connection states all anew, and a resent old value would undo that.
        if self._retained.get(address) != payload:
            self._retained[address] = payload
            self._client.publish(address, payload, retain=True)

    def _withdraw_all_but(self, present: set[str]) -> None:
        while self._found:
            message = self._found.popleft()
            with suppress(ValueError, KeyError, TypeError):  # Someone else wrote it.
                if (state_topic := str(json.loads(message.payload)["state_topic"])).startswith(self._prefix):
                    self._announced[message.topic] = state_topic
        for address in [each for each, state_topic in self._announced.items() if state_topic not in present]:
            for gone in (address, self._announced.pop(address)):
                self._retained.pop(gone, None)
                self._client.publish(gone, "", retain=True)

    def _connected(
        self, client: Client, _data: Any, _flags: Any, answer: ReasonCode, _properties: Any
    ) -> None:
        if answer.is_failure:
            self._changed(f"refused: {answer}")
            return
        self._is_new.set()
        client.subscribe(f"{self._discovery}/+/{self._node}/+/config")
        self._changed(None)

    def _received(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        if message.retain:  # left by an earlier run, and not an echo of this one
            self._found.append(message)

    def _changed(self, problem: str | None) -> None:
        if self._is_online != (problem is None):
            self._is_online = problem is None
            log.info("MQTT broker: %s", problem or "connected")
            self._report(
                {"event": "broker offline", "reason": problem} if problem else {"event": "broker online"}
            )
