# Settings of scripts/pretrain.py, where they differ from the default recipe's.
defaults:
  - train
  - _self_

recipe:
  people: { renders: 150, density: 0.8, still_share: 0.08, sitting_share: 0.16, stale_share: 0.2, murky_share: 0.2 }
  frames: { people: 120000, validation: 2400, batch: 36 }
  fit: { epochs: 10, steps: 2400, learning_rate: 0.015, weight_decay: 0.05, positive_weight: 3.0 }
  false_alarm_costs: [1.0, 1.0]
