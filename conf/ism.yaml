# Settings of `tiledet train-ism`. Override any as `key=value`, such as `detector.min_height=60`.
defaults:
  - run
  - _self_

people: 800 # the most examples to learn from; a tenth is held out to set the threshold
views: 1600 # the examples are resized and put before other backgrounds until there are this many; each is mirrored too
silhouettes: 210 # Chamfer templates, before mirroring and scaling
codebook:
  patches: 20000 # how many are clustered
  dimensions: 32 # principal axes that correlations are computed in
  whitening: 0.8 # 0 is plain correlation, as in the paper; 1 gives all axes an equal say
  merge_above: 0.6 # the mean correlation within a cluster; plain grey correlation wants 0.87
  occurrences: 48 # the most that an entry keeps
fit: # the probability that an entry is on a person, from how often clutter matches it
  epochs: 1
  backgrounds: 120 # in each epoch
  clutter_odds: 1.0 # patches of clutter for each on a person
  crowds: 40 # validation images

detector:
  min_height: 80.0 # pixels; below voting.min_height the frame is magnified, as far as max_pixels allows
  max_pixels: 500000 # larger frames are shrunk, and the smallest person grows to match
  min_contrast: 0.014 # of an interest point's DoG response
  descriptor: gradients # of a patch; the paper's is grey
  matching:
    matches: 4 # entries that a patch activates
    min_correlation: 0.5
    voters: 6000 # the most patches that vote: those likeliest to be on a person
  voting:
    min_height: 80.0 # pixels of the resized frame; examples have 100 or more, but their coarser patches reach lower
    bandwidth: 0.05 # the kernel's reach, in heights
    scale_bandwidth: 0.15 # and in log height
    hypotheses: 80
  mdl:
    doubt: 5.0 # votes' worth of belief that a pixel is neither figure nor ground
    error_cost: 1.0 # K2 / K0
    leniency: 0.3 # the share of overlaps that the permissive MDL waives
    survivors: 20 # the most that go on to Chamfer, and so the most people in a frame
    edge_power: 2.0 # final savings are scaled by (1 - Chamfer distance / beta) to this power; the paper's is 0
  chamfer:
    alpha: 0.45
    beta: 50.0 # distances are in thousandths of the person's height, and truncated at 50
    planes: 8 # edge orientations; 1 is plain Chamfer, as in the paper
    edge_contrast: 0.03 # Canny's upper threshold
