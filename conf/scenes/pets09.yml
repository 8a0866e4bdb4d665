# View 1 of PETS 2009, which is the camera of OpenCV's samples/data/vtest.avi. The figures are Ferryman and
# Shahrokni's (University of Reading), restated for OpenCV's lens model and in metres.
image_width: 768
image_height: 576
camera_matrix: [1185.0, 0, 324.22, 0, 1194.6, 282.57, 0, 0, 1]
distortion_coefficients: [-0.1571, 0.0640, 0, 0, 0]
rvec: [1.67049, -0.91527, 0.61547]
tvec: [0.829, -3.175, 35.469]
