tiling: # scene/tiling.py
  shape: bands
  stride: [4, 8] # strip pixels between tiles, across and down
  person_px: 48 # a person's height in the strip
  most_person_px: 72 # where people are near, and the strip stays under
  strip_px: 230000
  size_ratio: 1.45 # between the largest and smallest person in a band
  seat_search: 0.45 # metres
  smallest: 0.075 # the least height of a person, as a share of the frame's shorter side
  sitting: true
  sitting_anywhere: true

detector: # tiles/detector.py
  hog: { cell: 4, block: 1, bins: 8, noise: 0.015 }
  channels: 24
  depth: 2
  context: 32
  bounded: true
  summary: 40
  background_cue: true
  restoring: true
  least_contrast: 0.06 # as a share of the empty view's
  most_noise: 50.0 # grey levels, at the empty view's contrast
  rank: 8
  selection: mdl

pretrained: true # whether training starts from the weights that ship with tiledet

people: # synth/composer.py
  renders: 1200
  density: 1.0
  group_share: 0.6
  sitting_share: 0.16
  murky_share: 0.25
  busy_share: 0.25
  stale_share: 0.3
  still_share: 0.05
  hidden_share: 0.15
  clutter: 0.25
  furniture: true

effort_with_seats: 2.0 # times the frames and the steps below, since there are two postures to learn
# What a sitter on no listed seat weighs, in a room with many proposed seats for its size. Behind a table they are
# much like someone who stands further off, and would else score under the threshold.
sitter_weight: 4.0

frames: # training/frames.py
  people: 12000
  validation: 1800
  batch: 36

fit: # training/tile_module.py
  epochs: 2
  steps: 300 # in an epoch
  learning_rate: 0.004
  weight_decay: 0.02
  positive_weight: 1.0
  hinge_power: 2
  mined: 5 # other tiles whose full heads train for each positive; null takes them all
  regress: true

# In misses, standing and sitting: training/calibration.py. Virtual people are more often hidden than real ones,
# and real clutter is more varied than the virtual, though less so on a seat.
false_alarm_costs: [3.5, 2.0]
unwalked_doubt: 0.7 # in logits, where the scene says that nobody was seen to walk
