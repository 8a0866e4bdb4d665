# Settings of scripts/pretrain.py, where they differ from the default recipe's.
defaults:
  - train
  - _self_

recipe:
  tiling: { most_person_px: 48 }
  people:
    renders: 150
    density: 0.8
    still_share: 0.08
    sitting_share: 0.16
    stale_share: 0.2
    murky_share: 0.2
    busy_share: 0.2
  frames: { people: 216000, validation: 2400, batch: 36 }
  fit: { epochs: 8, steps: 3000, learning_rate: 0.01, weight_decay: 0.02, positive_weight: 3.0 }
  false_alarm_costs: [2.5, 2.5]
