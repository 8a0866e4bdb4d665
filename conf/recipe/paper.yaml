# Dibra et al., on the same modules as the default recipe. docs/paper.md lists where it departs from them.
tiling:
  shape: squares
  window: [64, 128] # at most: 3,780 features
  margin: [1.6, 1.25] # times the cylinder's box, across and down
  side: 0.7 # metres; tiles overlap by half
  seat_search: 0.3
  smallest: 0.075
  sitting: true

detector:
  hog: { cell: 8, block: 2, bins: 9, noise: 0.02 }
  channels: 0
  depth: 0
  context: 0
  background_cue: false
  restoring: false
  least_contrast: 0.3
  most_noise: 10.0
  rank: 0
  selection: nms
  rivalry: { widening: 1.9, same_place: 0.5 }

people:
  renders: 1200
  density: 1.0
  group_share: 0.0
  sitting_share: 0.0
  murky_share: 0.0
  busy_share: 0.0
  stale_share: 0.0
  still_share: 0.0
  hidden_share: 0.0
  clutter: 0.25
  furniture: true

samples: # for each tile: training/samples.py
  backdrops: 100
  positives: 250 # The paper has 792, or 720 for a seat.
  negatives: 500 # The paper has 7,000.
  overlap: 0.42

fit: # training/svm.py
  epochs: 8
  cost: 0.03 # the SVM's C
  hinge_power: 2

# The standardised score that is reported as 0.5: halfway from a tile's hyperplane to its median positive.
threshold: 0.5
