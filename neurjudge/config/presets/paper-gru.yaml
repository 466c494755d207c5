# Section 4.3 of the paper: plain Adam at a constant rate, with exact label states.
data: {mask: false}
encoder:
  name: gru
  max_tokens: 350
  gru_size: 150
  vector_size: 200
  vector_dropout: 0.2
  freeze_embeddings: true
model: {graph_layers: 2, dropout: 0.2, blend: false, lawful: false}
train:
  epochs: 16
  batch_size: 128
  batch_tokens: 8192
  label_refresh: 0
  encoder_rate: 1.0e-3
  head_rate: 1.0e-3
  warmup: 0
  decay: none
  weight_decay: 0
  clip: null
  patience: null
