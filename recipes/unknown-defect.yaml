title: A steel defect that was never taught
note: These are samples of the public datasets, so the scores are not those of the full benchmarks.
kind: classifier
methods: [anchored]
tasks:
  - {path: classification/neu-steel, withhold: [scratches]}
probes:
  unknown: [{path: classification/trashnet/test, name: trashnet}]
