# Needs vqav2/ with the official questions, annotations and images of train2014 and val2014.
# The SCoT paper groups the question types into skills. To follow it, add a column `skill` to the
# annotations and split by that; with `concept` too, novel compositions are scored.
title: VQAv2 by question type
note: BLIP was already trained on VQAv2, so compare the order of the methods with the paper's, not the scores.
kind: vqa
settings: {epochs: 3, learning_rate: 1.0e-4, batch_size: 80, replay_size: 5000}
methods: [scot, scot-calibrated, sequential, replay, joint, ties, magmax]
tasks:
  - {path: vqav2, options: {split_by: question_type}}
