# Settings of `tiledet train`. Override any as `key=value`, such as `recipe.fit.epochs=20`.
defaults:
  - run
  - recipe: default
  - _self_

recipe: # How hypotheses are scored and selected, in every recipe. The model file keeps its own.
  detector:
    rivalry: # tiles/rivalry.py
      apart: 0.62
      same: 0.95
      depth_weight: 0.11 # Three tiles apart in depth, an overlap counts for about a third.
      personal_space: 0.3 # metres
    candidates: [384, 2048]
    clearance: 0.15 # Empty tiles crowd about the margin, and would fill the shortlist.
    rounds: 5 # A longer chain of rivals is rare even in a dense crowd.
    agreement: 0.75
    slope: 2.5 # Gentle enough that a hypothesis at the margin still scores about 0.02.
