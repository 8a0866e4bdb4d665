# What every training run shares.
defaults:
  - _self_
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

hydra:
  sweep:
    dir: ${oc.env:TILEDET_SWEEPS,.}/${now:%Y-%m-%d_%H-%M-%S-%f}

seed: 0
workers: null # processes that compose frames; null is one for each core, up to 8
trainer: # passed to Lightning's Trainer
  accelerator: cpu # or cuda or mps, neither of which has been run
  devices: 1
  strategy: auto
  num_nodes: 1
