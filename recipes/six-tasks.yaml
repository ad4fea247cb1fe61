title: Six classification tasks
note: These are samples of the public datasets, so the scores are not those of the full benchmarks.
kind: classifier
methods: [anchored, geostack, biclip, task-arithmetic]
tasks:
  - {path: classification/eurosat, prompt: "a centered satellite photo of {}."}
  - classification/dtd
  - classification/flowers102
  - classification/trashnet
  - classification/neu-steel
  - classification/plantvillage
orders:
  - [plantvillage, neu-steel, trashnet, flowers102, dtd, eurosat]
  - [trashnet, eurosat, plantvillage, dtd, neu-steel, flowers102]
probes:
  zero_shot: [classification/imagenet-sample]
  unknown:
    - classification/imagenet-sample
    - {path: classification/cifar100/test, name: cifar100}
