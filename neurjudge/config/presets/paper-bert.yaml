# Section 4.3 of the paper, except for BERT's own rate: the published 1e-3 is far above what BERT tolerates.
preset: paper-gru
encoder: {name: hfl/chinese-bert-wwm, max_tokens: 500, freeze_embeddings: false, attention_dropout: 0.1}
model: {dropout: 0.1}
train: {encoder_rate: 2.0e-5, batch_tokens: 16384, device: gpu}
