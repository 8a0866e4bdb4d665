%YAML:1.0
---
image_width: 160
image_height: 120
camera_matrix: !!opencv-matrix
   rows: 3
   cols: 3
   dt: d
   data: [ 114.25184053936917, 0., 79.5, 0., 114.25184053936917, 59.5,
       0., 0., 1. ]
distortion_model: pinhole
distortion_coefficients: !!opencv-matrix
   rows: 1
   cols: 4
   dt: d
   data: [ 0., 0., 0., 0. ]
rotation_matrix: !!opencv-matrix
   rows: 3
   cols: 3
   dt: d
   data: [ 1., -6.123233995736766e-17, 0., -2.5877905075098294e-17,
       -0.42261826174069944, -0.90630778703664994,
       5.5495346521837723e-17, 0.90630778703664994, -0.42261826174069944 ]
tvec: !!opencv-matrix
   rows: 3
   cols: 1
   dt: d
   data: [ -4., 1.6323301332951816, 4.0713017986801878 ]
