"""NeurJudge+ and its variants: the chain from fact to charge, article and term."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from neurjudge.config.settings import ModelSettings
from neurjudge.law.terms import TERM_LABELS
from neurjudge.model.encoder import Encoder
from neurjudge.model.graph import join_similar, label_similarity, tau_for_degree
from neurjudge.model.layout import Layout, PaddedLayout
from neurjudge.model.separation import Separation
from neurjudge.model.stage import LabelStates, Stage
from neurjudge.model.texts import Ids, Texts, copy_to_device, group_by_length
from neurjudge.model.topjudge import TopJudgeCells

_LABEL_BATCH_TOKENS = {"cpu": 4096, "cuda": 32768}


class Labels(NamedTuple):
    charges: LabelStates
    articles: LabelStates


@dataclass(frozen=True)
class Output:
    logits: tuple[Tensor, Tensor, Tensor]  # charge, article, term
    fact: Tensor  # h^d, [B, d]
    # The rest shows how the chain got there, in the variants that have these parts.
    circumstances: tuple[Tensor, ...] = ()  # adjudging, statutory, discretionary: [B, d] each
    separations: tuple[Separation, ...] = ()  # by the charge, then by the article
    attention: tuple[Tensor | None, ...] = ()  # for charges and articles: alpha and beta, [B, views, L]


class NeurJudge(nn.Module):
    def __init__(
        self, encoder: Encoder, charges: Sequence[Ids], articles: Sequence[Ids], settings: ModelSettings
    ) -> None:
        """`charges` and `articles` are the labels' descriptions, tokenized."""
        super().__init__()
        self.encoder = encoder
        self.descriptions = (charges, articles)
        self.settings = settings
        self.separates_fact = settings.variant not in ("mtl", "topjudge")
        self.separates_sentencing = self.separates_fact and settings.variant != "adc"

        width, scale = encoder.width, encoder.similarity_scale
        self.charge = Stage(len(charges), width, scale, settings, self.separates_fact)
        self.article = Stage(len(articles), width, scale, settings, self.separates_sentencing)
        self.dropout = nn.Dropout(settings.dropout)
        self.term = nn.Linear(2 * width if self.separates_sentencing else width, len(TERM_LABELS))
        self.cells = TopJudgeCells(width) if settings.variant == "topjudge" else None

    @property
    def device(self) -> torch.device:
        return self.term.weight.device

    def compute_label_similarities(self) -> list[Tensor]:
        """Return the [n, n] similarities of the charges and of the articles."""
        return [
            label_similarity(list(map(self.encoder.get_embedding_rows, texts)), self.encoder.word_vectors)
            for texts in self.descriptions
        ]

    def build_graphs(self) -> tuple[float, float]:
        """Join similar labels by the encoder's present word vectors. Returns the two taus used."""
        tau = self.settings.tau
        asked = tau if isinstance(tau, tuple) else (tau, tau)
        used = []
        for task, similarity in enumerate(self.compute_label_similarities()):
            stage = (self.charge, self.article)[task]
            value = asked[task]
            used.append(tau_for_degree(similarity, self.settings.degrees[task]) if value is None else value)
            stage.adjacency = join_similar(similarity, used[-1])
        return used[0], used[1]

    def encode_labels(self) -> Labels | None:
        """Every description, once. None for the variants that never read them."""
        if not self.separates_fact:
            return None
        return Labels(*map(self._encode_descriptions, self.descriptions))

    @torch.no_grad()
    def snapshot_labels(self) -> Labels | None:
        """Label states to reuse for a while: no gradient, and no dropout frozen into them."""
        training = self.training
        labels = self.eval().encode_labels()
        self.train(training)
        return labels

    @torch.no_grad()
    def project_labels(self, labels: Labels | None) -> Labels | None:
        return labels and Labels(self.charge.project(labels.charges), self.article.project(labels.articles))

    def forward(self, facts: Texts, labels: Labels | None = None, ruled_out: Sequence[Tensor] = ()) -> Output:
        """Without `labels`, the descriptions are encoded now, and get their gradient.

        `ruled_out` marks the charges and the articles, [B, n] each, that the chain may not choose.
        """
        states = self.encoder(facts)  # H^d, [B, L, d]
        return self.run_heads(states, PaddedLayout(facts.mask), labels or self.encode_labels(), ruled_out)

    def run_heads(
        self, states: Tensor, layout: Layout, labels: Labels | None, ruled_out: Sequence[Tensor] = ()
    ) -> Output:
        """Run the chain on the facts' token `states`, which `layout` assigns to cases."""
        fact = layout.compute_mean(states)  # h^d, Eq. 2
        if labels is None:
            return self._judge_unseparated(fact, ruled_out)

        charge, charge_attention = self.charge.classify(fact, states, layout, labels.charges)  # Eq. 3
        charge = _without(charge, ruled_out[:1])
        by_charge = self.charge.separate(states, layout.expand_to_rows(charge.argmax(1)), labels.charges)
        adjudging = by_charge.mean_similar(layout)  # f^+, Eq. 4-8
        article, article_attention = self.article.classify(adjudging, states, layout, labels.articles)
        article = _without(article, ruled_out[1:])  # Eq. 9
        if not self.separates_sentencing:
            term = self.term(self.dropout(adjudging))
            return Output((charge, article, term), fact, (adjudging,), (by_charge,))

        chosen_articles = layout.expand_to_rows(article.argmax(1))
        by_article = self.article.separate(by_charge.dissimilar(), chosen_articles, labels.articles)
        statutory = by_article.mean_similar(layout)  # f^-_+
        discretionary = fact - adjudging - statutory  # f^-_-: Eq. 8 holds for the means too
        term = self.term(self.dropout(torch.cat([statutory, discretionary], dim=1)))  # Eq. 10
        return Output(
            logits=(charge, article, term),
            fact=fact,
            circumstances=(adjudging, statutory, discretionary),
            separations=(by_charge, by_article),
            attention=(charge_attention, article_attention),
        )

    def _judge_unseparated(self, fact: Tensor, ruled_out: Sequence[Tensor]) -> Output:
        features = self.cells(fact) if self.cells else (fact, fact, fact)
        heads = (self.charge.classifier, self.article.classifier, self.term)
        charge, article, term = (head(self.dropout(x)) for head, x in zip(heads, features, strict=True))
        return Output((_without(charge, ruled_out[:1]), _without(article, ruled_out[1:]), term), fact)

    def _encode_descriptions(self, descriptions: Sequence[Ids]) -> LabelStates:
        everything = Texts.pad(descriptions).to(self.device)
        groups = group_by_length(everything.lengths, _LABEL_BATCH_TOKENS.get(self.device.type, 4096))
        encoded = []
        for group in groups:
            states = self.encoder(Texts.pad([descriptions[index] for index in group]).to(self.device))
            encoded.append(nn.functional.pad(states, (0, 0, 0, everything.ids.shape[1] - states.shape[1])))
        order = copy_to_device(torch.from_numpy(np.argsort(np.concatenate(groups))), self.device)
        return LabelStates(torch.cat(encoded).index_select(0, order), everything.mask)


def _without(logits: Tensor, ruled_out: Sequence[Tensor]) -> Tensor:
    return logits.masked_fill(ruled_out[0], -torch.inf) if ruled_out else logits
