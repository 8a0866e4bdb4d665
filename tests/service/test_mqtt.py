import json
import re
from contextlib import closing

import pytest

from scripts.loopback_broker import MOSQUITTO, PASSWORD, USER, Listener, LoopbackBroker
from scripts.loopback_camera import free_port
from tiledet.service.history import open_history

pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="needs mosquitto")


@pytest.fixture
def broker(tmp_path):
    yield (broker := LoopbackBroker(tmp_path, free_port()))
    broker.stop()


@pytest.fixture
def site(make_site, broker):
    return make_site(
        f"mqtt: {{host: 127.0.0.1, port: {broker.port}, username: {USER}, password: {PASSWORD}}}"
    )


def sensors(listener):
    """What Home Assistant would show, by name."""
    latest = listener.latest
    configs = [json.loads(text) for topic, text in latest.items() if topic.endswith("/config")]
    is_available = latest.get("tiledet/site/status") == "online"
    return {each["name"]: latest.get(each["state_topic"]) for each in configs if is_available}


def test_the_broker_may_be_down_at_the_start_and_forget_everything(start, site, broker, until, odd):
    service = start(site)
    service.run.see((1, 1), (2, 2), taken=["A"])
    for outage in (1, 2):
        until(lambda: service.state()["outages"]["broker"] == outage)  # noqa: B023
        service.run.say("crossing", line="door", direction="left")
        broker.start()
        expected = {
            **{"People": "2", "Free seats": "1", "Seat A": "ON", f"Seat {odd}": "OFF", "Zone till": "2"},
            **{"Door in": str(outage), "Door out": "0", "Camera east": "online", "Camera east outages": "0"},
            **{"Broker outages": str(outage), "Service outages": "0", "Store": "OFF"},
        }
        for _ in ("as it is sent", "retained"):
            with closing(Listener(broker)) as listener:
                until(lambda: sensors(listener) == expected)  # noqa: B023
        broker.stop()
    service.close()
    with open_history(site.store, site.timezone) as history:
        assert [each.reason for each in history.outages(0, 1e10, 9)][-2:] == [
            "connection lost",
            "no connection",
        ]
    for topic, text in listener.latest.items():
        assert re.fullmatch(r"homeassistant/\w+/\w+/\w+/config|tiledet/site(/[\w%.]+){1,5}", topic, re.ASCII)
        assert PASSWORD not in text


def test_an_outage_is_unknown_and_what_is_gone_is_withdrawn(start, site, broker, room, until, odd):
    broker.start()
    with closing(Listener(broker)) as listener:
        service = start(site)
        service.run.see()
        until(lambda: sensors(listener).get("People") == "0")
        service.run.go_blind()
        names = ["People", "Seat A", "Zone till", "Free seats"]
        until(lambda: [sensors(listener)[name] for name in names] == ["None"] * 4)
        until(lambda: "connection lost" in listener.latest["tiledet/site/event"])
        service.close()
        until(lambda: listener.latest["tiledet/site/status"] == "offline")

        service = start(site)
        service.run.floors["cafe"].room = room.model_copy(update={"seats": room.seats[1:]})
        service.run.see()
        until(lambda: f"Seat {odd}" in sensors(listener) and "Seat A" not in sensors(listener))
        until(lambda: "tiledet/site/floor/cafe/seat/A" not in listener.latest)


def test_a_wrong_password_is_named_but_not_shown(start, make_site, broker, until, caplog):
    broker.start()
    caplog.set_level("INFO", "tiledet")
    start(make_site(f"mqtt: {{host: 127.0.0.1, port: {broker.port}, username: {USER}, password: mistyped}}"))
    until(lambda: "refused: Not authorized" in caplog.text)
    assert "mistyped" not in caplog.text
