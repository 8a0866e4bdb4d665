# Dibra et al., on the same modules as the default recipe. docs/method.md maps each section to its setting.
tiling:
  shape: squares
  window: [64, 128] # 3,780 features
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

pretrained: false

people:
  renders: 1200
  density: 1.4
  group_share: 0.0
  sitting_share: 0.0
  murky_share: 0.0
  busy_share: 0.0
  stale_share: 0.0
  still_share: 0.0
  hidden_share: 0.0
  clutter: 0.25
  furniture: true

effort_with_seats: 1.0

frames:
  people: 2000 # stored for the medians alone
  validation: 600
  batch: 1 # A streamed batch is four frames.
  streamed: true

fit:
  epochs: 12 # 12,000 frames, by when a typical tile has nearly its quotas
  steps: 250
  learning_rate: 0.005
  weight_decay: 0.3
  positive_weight: 1.0
  hinge_power: 1
  mined: null
  quotas: [792, 720, 7000] # a tile's standing positives, sitting positives and negatives
  regress: false

false_alarm_costs: [0.5, 0.5] # About the best F1. At the default's costs, these heads would report next to nobody.
unwalked_doubt: 0.0
