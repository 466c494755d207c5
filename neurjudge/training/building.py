"""The untrained model for some prepared data."""

import torch

from neurjudge.config.settings import EncoderSettings, Settings
from neurjudge.corpus.phrases import PhraseTokenizer, SubwordTokenizer
from neurjudge.corpus.prepared import Prepared
from neurjudge.corpus.tokenizing import Tokenizer, WordTokenizer
from neurjudge.corpus.vectors import WordVectors
from neurjudge.errors import NeurJudgeError
from neurjudge.inference.description import LabelSet
from neurjudge.inference.model import CONSTRUCTION_LOCK, Model
from neurjudge.model.encoder import Encoder
from neurjudge.model.gru import GruEncoder
from neurjudge.training.continuing import continue_from


def build_model(
    data: Prepared, labels: LabelSet, settings: Settings, start: SubwordTokenizer | WordVectors | Model
) -> Model:
    """From a pretrained encoder's tokenizer, from word vectors, or from a trained model."""
    with CONSTRUCTION_LOCK:
        if isinstance(start, Model):
            model = continue_from(start, labels, settings)
        else:
            model = _assemble(labels, settings, start)
    manifest = data.manifest
    model.provenance = {
        "data": {
            "fingerprint": manifest.fingerprint,
            "protocol": manifest.protocol,
            "cases": manifest.count("train"),
            "charges": manifest.charges,
            "articles": manifest.articles,
        },
        "tau": model.network.build_graphs(),
    }
    if isinstance(start, Model):
        model.provenance["init"] = start.id
    return model


def label_similarities(
    labels: LabelSet, settings: Settings, vocabulary: SubwordTokenizer | WordVectors
) -> list[torch.Tensor]:
    """Of the charges and of the articles: what `build_model` joins into graphs."""
    return _assemble(labels, settings, vocabulary).network.compute_label_similarities()


def _assemble(labels: LabelSet, settings: Settings, vocabulary: SubwordTokenizer | WordVectors) -> Model:
    torch.manual_seed(settings.train.seed)
    encoder: Encoder
    tokenizer: Tokenizer
    if isinstance(vocabulary, WordVectors):
        vectors = _standardised(torch.tensor(vocabulary.vectors))
        dropouts = settings.encoder.vector_dropout, settings.encoder.word_dropout
        encoder = GruEncoder(vectors, settings.encoder.gru_size, *dropouts)
        tokenizer = WordTokenizer(vocabulary.words, settings.data.segmenter)
    else:
        encoder, tokenizer = _bert_encoder(settings.encoder, vocabulary), vocabulary
    return Model.assemble(encoder, tokenizer, labels, settings)


def _standardised(vectors: torch.Tensor) -> torch.Tensor:
    """Raw word2vec is small and lopsided, and slow to learn from. Row 0, for unknown words, is zeros."""
    scaled = torch.nn.functional.layer_norm(vectors - vectors.mean(0), vectors.shape[1:])
    return torch.cat([torch.zeros_like(scaled[:1]), scaled])


def _bert_encoder(settings: EncoderSettings, tokenizer: SubwordTokenizer) -> Encoder:
    from neurjudge.model.bert import BertEncoder  # importing transformers takes seconds

    base = tokenizer.base if isinstance(tokenizer, PhraseTokenizer) else tokenizer
    tiny = settings.name == "tiny"
    encoder = BertEncoder.tiny(settings, base.size) if tiny else BertEncoder.pretrained(settings)
    if isinstance(tokenizer, PhraseTokenizer):
        encoder.add_tokens(base.size, tokenizer.get_added_token_sources())
    if max(settings.max_tokens, settings.label_tokens) > encoder.longest_text:
        raise NeurJudgeError(
            f"{settings.name} reads at most {encoder.longest_text} tokens. "
            "Lower encoder.max_tokens and encoder.label_tokens to that."
        )
    return encoder
