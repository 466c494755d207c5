# A tiny encoder with random weights: proves the pipeline in seconds, with no download.
encoder: {name: tiny, phrases: 100, max_tokens: 160, label_tokens: 48}
train:
  epochs: 6
  batch_size: 16
  sampling: stratified
  encoder_rate: 2.0e-3
  head_rate: 5.0e-3
  patience: null
  device: cpu
  precision: float32
