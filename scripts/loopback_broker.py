"""A real MQTT broker on 127.0.0.1 for the tests and the soak, and a client that notes all that it hears."""

import getpass
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
USER, PASSWORD = "cafe", "broker5ecret"


class LoopbackBroker:
    """Mosquitto behind a password. It forgets everything when it stops."""

    def __init__(self, folder: Path, port: int) -> None:
        self.port, self._settings = port, folder / "mosquitto.conf"
        self._process: subprocess.Popen | None = None
        subprocess.run(["mosquitto_passwd", "-b", "-c", folder / "passwords", USER, PASSWORD], check=True)
        self._settings.write_text(
            f"listener {port} 127.0.0.1\npassword_file {folder / 'passwords'}\nuser {getpass.getuser()}\n"
        )

    def start(self) -> None:
        self._process = subprocess.Popen([MOSQUITTO, "-c", self._settings], stderr=subprocess.DEVNULL)
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.05)
        raise TimeoutError("Mosquitto did not start")

    def stop(self) -> None:
        """Cut the power."""
        if self._process:
            self._process.kill()
            self._process.wait()


class Listener:
    """Subscribes to everything, until it is closed.

    Attributes:
        heard: each message's time, topic and text.
        latest: the text by topic, without those that were withdrawn.
    """

    def __init__(self, broker: LoopbackBroker) -> None:
        self.heard: list[tuple[float, str, str]] = []
        self.latest: dict[str, str] = {}
        self._client = Client(CallbackAPIVersion.VERSION2)
        self._client.username_pw_set(USER, PASSWORD)
        self._client.on_connect = lambda client, *_: client.subscribe("#", qos=1)
        self._client.on_message = lambda _client, _data, message: self._note(
            message.topic, message.payload.decode()
        )
        self._client.connect("127.0.0.1", broker.port)
        self._client.loop_start()

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _note(self, topic: str, text: str) -> None:
        self.heard.append((time.time(), topic, text))
        self.latest = {key: value for key, value in (self.latest | {topic: text}).items() if value}
