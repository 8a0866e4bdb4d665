# The site file's first format, which every later release must read.
cameras:
  - {id: door, model: door/model.tiledet, source: "rtsp://admin:${DOOR_PASSWORD}@camera.example/live", scene: door, trust: door.pem}
  - {id: east, model: east.tiledet, source: east.mp4, fps: 7, floor: cafe, pixel_aspect: 12:11}
  - id: west  # above the till
    model: west.tiledet
    source: west.mp4
    floor: cafe
    alignment: {turn_deg: 90, shift: [1, 2], scale: 1.1}
    time_offset: 2
floors:
  cafe: {capacity: 40, longest_stay: 3600, hold: 3}
name: The shop
hold: 2
store: counts/site.db
timezone: Europe/Zurich
mqtt: {host: localhost, username: tiledet, password: "${MQTT_PASSWORD}", prefix: shop, tls: true}
password: hunter2
