# The demo's room: 10 x 10 m, with six tables and four booths. The demo renders its empty view.
camera: { position: [5, 0.2, 3.8], heading_deg: 90, tilt_deg: 42, fov_deg: 100 }
background: empty.png
floor: [[0, 0], [10, 0], [10, 10], [0, 10]]
tables:
  - { id: T1, center: [2.0, 3.0], size: [1.3, 0.75], yaw_deg: 0 }
  - { id: T2, center: [5.0, 2.9], size: [1.3, 0.75], yaw_deg: 90 }
  - { id: T3, center: [8.0, 3.0], size: [1.3, 0.75], yaw_deg: 0 }
  - { id: T4, center: [2.0, 6.0], size: [1.3, 0.75], yaw_deg: 90 }
  - { id: T5, center: [5.0, 5.9], size: [1.3, 0.75], yaw_deg: 0 }
  - { id: T6, center: [8.0, 6.0], size: [1.3, 0.75], yaw_deg: 90 }
  - { id: B1, center: [1.3, 9.25], size: [1.3, 0.75], yaw_deg: 90 }
  - { id: B2, center: [3.75, 9.25], size: [1.3, 0.75], yaw_deg: 90 }
  - { id: B3, center: [6.25, 9.25], size: [1.3, 0.75], yaw_deg: 90 }
  - { id: B4, center: [8.7, 9.25], size: [1.3, 0.75], yaw_deg: 90 }
seats:
  - { id: T1a, position: [1.67, 2.45], facing_deg: 90 }
  - { id: T1b, position: [2.33, 2.45], facing_deg: 90 }
  - { id: T1c, position: [1.67, 3.55], facing_deg: 270 }
  - { id: T1d, position: [2.33, 3.55], facing_deg: 270 }
  - { id: T2a, position: [4.45, 2.57], facing_deg: 0 }
  - { id: T2b, position: [4.45, 3.23], facing_deg: 0 }
  - { id: T2c, position: [5.55, 2.57], facing_deg: 180 }
  - { id: T2d, position: [5.55, 3.23], facing_deg: 180 }
  - { id: T3a, position: [7.67, 2.45], facing_deg: 90 }
  - { id: T3b, position: [8.33, 2.45], facing_deg: 90 }
  - { id: T3c, position: [7.67, 3.55], facing_deg: 270 }
  - { id: T3d, position: [8.33, 3.55], facing_deg: 270 }
  - { id: T4a, position: [1.45, 5.67], facing_deg: 0 }
  - { id: T4b, position: [1.45, 6.33], facing_deg: 0 }
  - { id: T4c, position: [2.55, 5.67], facing_deg: 180 }
  - { id: T4d, position: [2.55, 6.33], facing_deg: 180 }
  - { id: T5a, position: [4.67, 5.35], facing_deg: 90 }
  - { id: T5b, position: [5.33, 5.35], facing_deg: 90 }
  - { id: T5c, position: [4.67, 6.45], facing_deg: 270 }
  - { id: T5d, position: [5.33, 6.45], facing_deg: 270 }
  - { id: T6a, position: [7.45, 5.67], facing_deg: 0 }
  - { id: T6b, position: [7.45, 6.33], facing_deg: 0 }
  - { id: T6c, position: [8.55, 5.67], facing_deg: 180 }
  - { id: T6d, position: [8.55, 6.33], facing_deg: 180 }
benches:
  - { id: B1L, center: [0.58, 9.25], size: [1.3, 0.55], facing_deg: 0, back_height: 1.0 }
  - { id: B1R, center: [2.02, 9.25], size: [1.3, 0.55], facing_deg: 180, back_height: 1.0 }
  - { id: B2L, center: [3.03, 9.25], size: [1.3, 0.55], facing_deg: 0, back_height: 1.0 }
  - { id: B2R, center: [4.47, 9.25], size: [1.3, 0.55], facing_deg: 180, back_height: 1.0 }
  - { id: B3L, center: [5.53, 9.25], size: [1.3, 0.55], facing_deg: 0, back_height: 1.0 }
  - { id: B3R, center: [6.97, 9.25], size: [1.3, 0.55], facing_deg: 180, back_height: 1.0 }
  - { id: B4L, center: [7.98, 9.25], size: [1.3, 0.55], facing_deg: 0, back_height: 1.0 }
  - { id: B4R, center: [9.42, 9.25], size: [1.3, 0.55], facing_deg: 180, back_height: 1.0 }
obstacles:
  - { shape: wall, id: back, start: [0, 10.05], end: [10, 10.05], height: 4 }
  - { shape: wall, id: left, start: [-0.05, 0], end: [-0.05, 10], height: 4 }
  - { shape: wall, id: right, start: [10.05, 0], end: [10.05, 10], height: 4 }
  - { shape: cylinder, id: planter, center: [9.5, 7.6], radius: 0.3, height: 0.9 }
  - { shape: box, id: sideboard, center: [0.3, 7.6], size: [0.5, 1.2], height: 1.0 }
zones:
  - { id: booths, polygon: [[0, 8.5], [10, 8.5], [10, 10], [0, 10]] }
lines:
  - { id: door, start: [8.5, 3.9], end: [8.5, 5.2], left: in, right: out }
