# The most accurate on some 10,000 cases without a GPU: the Bi-GRU, held back from learning them by heart.
encoder:
  name: gru
  max_tokens: 350
  vector_dropout: 0.2
  word_dropout: 0.25
model: {dropout: 0.2}
loss: {smoothing: 0.1}
train:
  epochs: 12
  batch_tokens: 8192
  encoder_rate: 3.0e-3
  head_rate: 3.0e-3
  patience: null
