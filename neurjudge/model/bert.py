"""Any BERT-like Hugging Face model as the encoder, run without padding where its design allows."""

import pickle
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import AttentionInterface, AutoConfig, AutoModel
from transformers.initialization import no_init_weights

from neurjudge.amount_tokens import AMOUNT_KINDS
from neurjudge.config.hub import loading_options
from neurjudge.config.settings import EncoderSettings, TrainSettings
from neurjudge.errors import NeurJudgeError, first_line
from neurjudge.model import attention
from neurjudge.model.amount_embedding import AmountEmbedding
from neurjudge.model.encoder import Encoder
from neurjudge.model.fused_layer import FusedLayers
from neurjudge.model.precision import get_matmul_dtype
from neurjudge.model.static_batch import StaticBatch
from neurjudge.model.texts import Ids, Texts

# In these, tokens meet only in attention and positions are absolute, so a batch can run as one long row.
_PACKABLE = {"bert", "electra", "ernie", "roberta", "xlm-roberta"}
_PACKED_ATTENTION = "neurjudge_packed"


class BertEncoder(Encoder):
    def __init__(self, transformer: Any, pack: bool = True) -> None:
        super().__init__()
        if getattr(transformer, "pooler", None) is not None:
            transformer.pooler = None  # Eq. 2 pools by the mean, so the pooler is unused
        self.transformer = transformer
        self.width = transformer.config.hidden_size
        self.similarity_scale = self.width**-0.5
        # RoBERTa counts positions from after its padding id.
        self.first_position = getattr(getattr(transformer, "embeddings", None), "padding_idx", -1) + 1
        self.packs = pack and transformer.config.model_type in _PACKABLE
        self.amounts: AmountEmbedding | None = None
        if first_amount_id := getattr(transformer.config, "first_amount_id", None):
            self.amounts = AmountEmbedding(first_amount_id, self.word_vectors.shape[1])
        self._inference_layers = FusedLayers()
        self.packed_attention = TrainSettings.packed_attention
        if self.packs:
            AttentionInterface.register(_PACKED_ATTENTION, _packed_attention)
            transformer.set_attn_implementation(_PACKED_ATTENTION)

    @classmethod
    def pretrained(cls, settings: EncoderSettings) -> Self:
        options = loading_options(settings.name)
        try:
            config = AutoConfig.from_pretrained(settings.name, **options)
            _adjust(config, settings)
            transformer, loaded = AutoModel.from_pretrained(
                settings.name, config=config, dtype=torch.float32, output_loading_info=True, **options
            )
        except (OSError, ValueError, RuntimeError, SafetensorError, pickle.UnpicklingError) as error:
            raise NeurJudgeError(
                f"Cannot load the encoder {settings.name}: {first_line(error)}. "
                "Check encoder.name, or set HF_ENDPOINT to a mirror."
            ) from error
        if missing := sorted(key for key in loaded["missing_keys"] if not key.startswith("pooler.")):
            raise NeurJudgeError(
                f"{settings.name} lacks {len(missing)} of the encoder's weights, such as {missing[0]}. "
                "Save it again with save_pretrained."
            )
        return cls(transformer)

    @classmethod
    def tiny(cls, settings: EncoderSettings, vocabulary: int) -> Self:
        config = AutoConfig.for_model(
            "bert",
            vocab_size=vocabulary,
            hidden_size=64,
            num_hidden_layers=2,
            num_attention_heads=2,
            intermediate_size=128,
        )
        _adjust(config, settings)
        return cls(AutoModel.from_config(config))

    @classmethod
    def empty(cls, description: dict[str, Any]) -> Self:
        with no_init_weights():
            return cls(AutoModel.from_config(AutoConfig.for_model(**description)))

    def speed_up(self, settings: TrainSettings) -> None:
        self.packed_attention = settings.packed_attention

    def compile_for_inference(self) -> None:
        self._inference_layers = FusedLayers(partial(torch.compile, dynamic=True))

    @torch.no_grad()
    def add_tokens(self, first_id: int, sources: Sequence[Sequence[int]]) -> None:
        """Add an embedding row for each phrase and then each amount kind, from the rows of its `sources`."""
        table = self.word_vectors[:first_id]
        centre = table.mean(0)
        # Dividing by the root keeps a phrase as far from the centre as one token is.
        rows = [centre + (table[list(ids)] - centre).sum(0) / len(ids) ** 0.5 for ids in sources]
        self.transformer.resize_token_embeddings(first_id + len(rows), mean_resizing=False)
        self.word_vectors[first_id:] = torch.stack(rows)
        self.transformer.config.first_amount_id = first_id + len(rows) - len(AMOUNT_KINDS)
        self.amounts = AmountEmbedding(self.transformer.config.first_amount_id, table.shape[1])
        self.amounts.projection.weight.normal_(0, float(table.std()) / 2)

    def get_embedding_rows(self, ids: Ids) -> Ids:
        return self.amounts.get_table_rows(torch.tensor(ids)).numpy() if self.amounts else ids

    def embed_tokens(self, ids: Tensor) -> Tensor:
        """[...] -> [..., size], without positions."""
        table = self.transformer.get_input_embeddings()
        return table(self.amounts.get_table_rows(ids)) + self.amounts(ids) if self.amounts else table(ids)

    def embed_packed(self, ids: Tensor, positions: Tensor, dtype: torch.dtype | None) -> Tensor:
        """Return the first layer's input in `dtype`. [T], [T] -> [T, d]"""
        states = self.transformer.embeddings(
            inputs_embeds=self.embed_tokens(ids)[None],
            position_ids=positions[None] + self.first_position,
            token_type_ids=ids.new_zeros(1, 1),  # broadcast, so that its gradient is a sum and no scatter
        ).squeeze(0)
        if project := getattr(self.transformer, "embeddings_project", None):  # a small ELECTRA has one
            states = project(states)
        return states.to(dtype or states.dtype)

    def run_fused_layers(self, layers: FusedLayers, states: Tensor, batch: Texts | StaticBatch) -> Tensor:
        """[T, d] -> [T, d], without attention dropout."""
        attend = attention.attend_text_by_text if states.is_cpu else attention.attend_unpadded
        with attention.without_cudnn(states.device):
            return layers(
                self.transformer.encoder.layer, states, lambda qkv, scale: attend(qkv, batch, 0.0, scale)
            )

    def supports_flash_attention(self, dtype: torch.dtype | None) -> bool:
        head_size = self.width // self.transformer.config.num_attention_heads
        return self.packed_attention and attention.flash_can_run(dtype or torch.float32, head_size, 0.0)

    def describe(self) -> dict[str, Any]:
        config = self.transformer.config.to_dict()
        return {key: config[key] for key in config.keys() - {"_name_or_path", "architectures", "auto_map"}}

    @property
    def word_vectors(self) -> Tensor:
        return self.transformer.get_input_embeddings().weight

    @property
    def longest_text(self) -> int:
        return self.transformer.config.max_position_embeddings - self.first_position

    def forward(self, texts: Texts) -> Tensor:
        with attention.without_cudnn(texts.ids.device):
            if self.packs:
                return self._run_as_one_row(texts)
            embedded, mask = self.embed_tokens(texts.ids), texts.mask.long()
            return self.transformer(inputs_embeds=embedded, attention_mask=mask).last_hidden_state

    def _run_as_one_row(self, texts: Texts) -> Tensor:
        ids, positions = texts.pack(texts.ids), texts.real % texts.max_length  # [T]
        if ids.is_cuda and not self.training and self.supports_flash_attention(get_matmul_dtype(ids.device)):
            states = self.embed_packed(ids, positions, torch.bfloat16)
            return texts.unpack(self.run_fused_layers(self._inference_layers, states, texts))
        AttentionInterface.register(_PACKED_ATTENTION, _packed_attention)  # again, in case we were unpickled
        output = self.transformer(
            inputs_embeds=self.embed_tokens(ids)[None],
            position_ids=positions[None] + self.first_position,
            token_type_ids=torch.zeros_like(ids)[None],
            texts=texts,
            unpadded=self.packed_attention,
        )
        return texts.unpack(output.last_hidden_state.squeeze(0))


def _adjust(config: Any, settings: EncoderSettings) -> None:
    if config.is_encoder_decoder or getattr(config, "is_decoder", False):
        raise NeurJudgeError(f"{settings.name} is not an encoder like BERT. Choose another encoder.name.")
    if settings.layers is not None:
        if settings.layers > config.num_hidden_layers:
            raise NeurJudgeError(
                f"encoder.layers is {settings.layers}, but {settings.name} has {config.num_hidden_layers}."
            )
        config.num_hidden_layers = settings.layers
    for name in ("attention_probs_dropout_prob", "attention_dropout"):
        if hasattr(config, name):
            setattr(config, name, settings.attention_dropout)


def _packed_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    texts: Texts,
    unpadded: bool,
    dropout: float,
    scaling: float,
    **_: Any,
) -> tuple[Tensor, None]:
    """Keeps each text of a packed row to itself. [1, heads, T, size] -> [1, T, heads, size]"""
    attend = attention.attend_in_one_call
    if query.device.type == "cpu":
        attend = attention.attend_text_by_text
    elif unpadded and attention.flash_can_run(query.dtype, query.shape[-1], dropout):
        attend = attention.attend_unpadded
    packed = [part.squeeze(0).transpose(0, 1) for part in (query, key, value)]
    return attend(packed, texts, dropout, scaling)[None], None
