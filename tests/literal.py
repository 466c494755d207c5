"""The paper's equations as written: one case, one token and one label at a time, with no padding or cache."""

import torch


def encode(encoder, ids):
    ids = torch.as_tensor(ids)
    if hasattr(encoder, "transformer"):
        encoder.transformer.set_attn_implementation("eager")
        return encoder.transformer(ids[None]).last_hidden_state[0]
    words = encoder.embedding(ids)  # Eq. 1
    return torch.cat([encoder.rightward(words)[0], encoder.leftward(words.flip(0))[0].flip(0)], dim=1)


def project(vector, onto):  # Eq. 7 and 13
    return vector.dot(onto) / onto.dot(onto) * onto


def separate(fact, label, stage):
    relevance = fact @ (stage.scale * stage.w_f) @ label.T  # Eq. 5
    attended = relevance.softmax(1) @ label  # Eq. 6
    similar = torch.stack([project(token, blend) for token, blend in zip(fact, attended, strict=True)])
    return similar, fact - similar  # Eq. 8


def decompose(features, adjacency, layers):  # Eq. 12
    for _ in range(layers):
        neighbours = [row.nonzero()[:, 0] for row in adjacency]
        features = torch.stack(
            [
                v - sum(project(v, features[j]) / len(near) for j in near)
                for v, near in zip(features, neighbours, strict=True)
            ]
        )
    return features


def label_aware(fact, labels, stage):
    original = torch.stack([label.mean(0) for label in labels])
    special = decompose(original, stage.adjacency, 2)
    alpha = (fact @ (stage.scale * stage.w_alpha) @ original.T).max(1).values.softmax(0)  # Eq. 15
    beta = (fact @ (stage.scale * stage.w_beta) @ special.T).max(1).values.softmax(0)  # Eq. 16
    return torch.cat([alpha @ fact, beta @ fact])  # Eq. 14


def logits(network, ids):
    fact = encode(network.encoder, ids)
    charges, articles = ([encode(network.encoder, text) for text in texts] for texts in network.descriptions)
    charge = network.charge.classifier(torch.cat([label_aware(fact, charges, network.charge), fact.mean(0)]))
    adjudging, sentencing = separate(fact, charges[charge.argmax()], network.charge)
    aware = label_aware(fact, articles, network.article)
    article = network.article.classifier(torch.cat([aware, adjudging.mean(0)]))  # Eq. 9
    statutory, discretionary = separate(sentencing, articles[article.argmax()], network.article)
    return charge, article, network.term(torch.cat([statutory.mean(0), discretionary.mean(0)]))  # Eq. 10


def loss(case_logits, targets, weights):  # Eq. 11
    terms = zip(case_logits, targets, weights, strict=True)
    return -sum(weight * (target * scores.softmax(0).log()).sum() for scores, target, weight in terms)
