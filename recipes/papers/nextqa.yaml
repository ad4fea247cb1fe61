# Needs nextqa/ with the official train.csv, val.csv and videos.
title: NExT-QA by question type
note: Scored as multiple choice, on another backbone than the paper's.
kind: vqa
settings: {epochs: 3, learning_rate: 1.0e-4, batch_size: 80, replay_size: 500}
methods: [scot, scot-calibrated, sequential, replay, joint, ties, magmax]
tasks:
  - {path: nextqa, options: {split_by: type}}
