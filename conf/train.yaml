# Settings of `tiledet train`. Override any as `key=value`, such as `recipe.fit.epochs=20`.
defaults:
  - run
  - recipe: default
  - _self_
