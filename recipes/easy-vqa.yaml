title: easy-VQA
note: These are samples of the public datasets, so the scores are not those of the full benchmarks.
kind: vqa
settings: {image_size: 224}
methods: [scot-calibrated, replay, scot]
tasks:
  - {path: vqa/easy-vqa-shape, name: shape}
  - {path: vqa/easy-vqa-color, name: color}
  - {path: vqa/easy-vqa-negation, name: negation}
