# The paper's baseline: plain HOG and one template for every place, with hard negatives.
# scripts/compare_paper.py trains it, and takes away what little its tiles have of their own.
defaults:
  - default
  - _self_

tiling: { stride: [8, 8], person_px: 96, sitting: false }
detector:
  hog: { cell: 8, block: 2, bins: 9, noise: 0.02 }
  channels: 0
  background_cue: false
  restoring: false
  least_contrast: 0.3
  most_noise: 10.0
  rank: 1
  selection: nms
  rivalry: { widening: 1.9 } # as in the paper's recipe
pretrained: false
people: { group_share: 0.0, murky_share: 0.0, busy_share: 0.0, still_share: 0.0, hidden_share: 0.0, furniture: false }
frames: { people: 6000, validation: 600 }
fit: { epochs: 2, learning_rate: 0.03, regress: false }
