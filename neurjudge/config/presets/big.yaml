# Full BERT for CAIL-big, on all of a cluster's GPUs.
data: {subset: big}
encoder: {phrases: 4000}
loss: {smoothing: 0.1}
train:
  epochs: 3
  batch_size: 1024 # 128 cases for each of eight GPUs
  batch_tokens: 32768
  sampling: stratified
  label_refresh: 16
  encoder_rate: 1.0e-4 # both rates are those for 256 cases, times the square root of 4
  head_rate: 1.0e-3
  warmup: 0.06
  validate_steps: 512
  patience: 5
  device: gpu
