# Full BERT for about 100,000 cases, on one GPU or a few.
encoder: {phrases: 4000}
loss: {smoothing: 0.1}
train:
  epochs: 6
  batch_size: 64
  sampling: stratified
  encoder_rate: 4.0e-5
  head_rate: 5.0e-4
  device: gpu
