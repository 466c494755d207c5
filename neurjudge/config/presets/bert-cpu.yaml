# The first two layers of Chinese BERT, for machines without a GPU.
encoder: {layers: 2, phrases: 4000, freeze_embeddings: true}
train:
  epochs: 1
  batch_size: 16
  batch_tokens: 2048
  sampling: stratified
  label_refresh: 32
  encoder_rate: 2.0e-4
  head_rate: 2.0e-3
  warmup: 0.1
