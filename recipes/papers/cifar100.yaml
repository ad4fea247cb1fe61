# Needs cifar100/{train,test}/<label>/<image>. The GeoStack paper trains on 16 images a label.
title: CIFAR-100 in four tasks, on the whole test set
kind: classifier
methods: [geostack, biclip, task-arithmetic, anchored]
tasks:
  - {path: cifar100, split_into: 4}
