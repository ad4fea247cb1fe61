title: VQA-Med 2019
note: These are samples of the public datasets, so the scores are not those of the full benchmarks.
kind: vqa
settings: {image_size: 224}
methods: [scot-calibrated, replay, scot, joint]
tasks:
  - {path: vqa/vqa-med-2019-organ, name: organ}
  - {path: vqa/vqa-med-2019-plane, name: plane}
  - {path: vqa/vqa-med-2019-modality, name: modality}
