title: CIFAR-100 in 4 tasks
note: A sample of 16 training and 20 test images a label, so the scores are not those of the full benchmark.
kind: classifier
methods: [anchored, geostack]
tasks:
  - {path: classification/cifar100, split_into: 4}
