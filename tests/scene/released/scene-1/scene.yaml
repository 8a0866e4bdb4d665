# Metres and degrees, Z up, floor at z = 0. Angles run counter-clockwise from +X.
camera: calibration.yml
background: empty.png
# Boxes of the background, in pixels, that may hold a person. Delete any that does not.
unsure:
  - [20, 30, 40, 80]
# All else is optional, and `tiledet edit` draws it for you. For example:
# floor: [[0, 0], [6, 0], [6, 5], [0, 5]]
# tables:
#   - {id: T1, center: [2, 3], size: [1.4, 0.7], yaw_deg: 0, height: 0.74}
# seats:
#   - {id: T1a, position: [2, 2.4], facing_deg: 90}
floor: [[0, 0], [8, 0], [8, 6], [0, 6]]
tables:
  - {id: T1, center: [2, 3], size: [1.4, 0.7]}
seats:
  - {id: T1a, position: [2, 2.4], facing_deg: 90}
benches:
  - {id: B1, center: [2, 3.7], size: [1.8, 0.5], facing_deg: 270}
obstacles:
  - {shape: cylinder, id: pillar, center: [5, 3], radius: 0.2, height: 3}
  - {shape: wall, id: screen, start: [6, 4], end: [8, 4], height: 1.4}
areas:
  - {polygon: [[6, 4], [8, 4], [8, 6], [6, 6]], activity: inaccessible}
zones:
  - {id: queue, polygon: [[5, 0], [8, 0], [8, 2], [5, 2]]}
lines:
  - {id: door, start: [0, 1], end: [0, 2]}
