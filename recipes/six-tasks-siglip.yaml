title: Six classification tasks on SigLIP
note: These are samples of the public datasets, so the scores are not those of the full benchmarks.
kind: classifier
backbone: timm/ViT-B-16-SigLIP
methods: [anchored, geostack]
tasks:
  - {path: classification/eurosat, prompt: "a centered satellite photo of {}."}
  - classification/dtd
  - classification/flowers102
  - classification/trashnet
  - classification/neu-steel
  - classification/plantvillage
