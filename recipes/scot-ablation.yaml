title: SCoT without each of its components
note: These are samples of the public datasets, so the scores are not those of the full benchmarks.
kind: vqa
settings: {image_size: 224}
methods:
  - scot
  - {name: no similarity (C2), method: scot, settings: {similarity: false}}
  - {name: no projection (C3), method: scot, settings: {projection: false}}
  - {name: no depth caps (C4), method: scot, settings: {depth_caps: false}}
  - {name: no replay, method: scot, settings: {replay_size: 0}}
tasks:
  - {path: vqa/vqa-med-2019-organ, name: organ}
  - {path: vqa/vqa-med-2019-plane, name: plane}
  - {path: vqa/vqa-med-2019-modality, name: modality}
