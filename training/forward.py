"""DeBERTa's forward pass for short texts, several times quicker on a CPU than the library's.

It leaves out dropout, the offsets that no two tokens are apart, and all of the last layer but its
first token, which alone is classified.
"""

import torch


def log_odds(model: torch.nn.Module, ids: torch.Tensor, marks: torch.Tensor) -> torch.Tensor:
    body, heads = model.deberta, model.config.num_attention_heads
    states = body.embeddings(ids, marks)
    padding = torch.where(ids == model.config.pad_token_id, -1e4, 0.0)[:, None, None]
    reach, middle = min(ids.shape[1], model.config.position_buckets), model.config.position_buckets
    positions = body.encoder.get_rel_embedding()[None, middle - reach : middle + reach]
    offsets = (body.encoder.get_rel_pos(states)[0] + reach).expand(len(ids), heads, -1, -1)

    def by_head(x: torch.Tensor) -> torch.Tensor:
        return x.unflatten(-1, (heads, -1)).transpose(1, 2)

    def towards(content: torch.Tensor, projection: torch.nn.Module) -> torch.Tensor:
        return torch.einsum("bhtd,hpd->bhtp", content, by_head(projection(positions))[0])

    for layer in body.encoder.layer:
        own = layer.attention.self
        kept = 1 if layer is body.encoder.layer[-1] else ids.shape[1]
        key, value = by_head(own.key_proj(states)), by_head(own.value_proj(states))
        states, index = states[:, :kept], offsets[:, :, :kept]
        query = by_head(own.query_proj(states))
        scores = query @ key.mT + towards(query, own.key_proj).gather(3, index)
        scores = scores + towards(key, own.query_proj).gather(3, index.mT).mT
        weights = (scores * (3 * query.shape[-1]) ** -0.5 + padding).softmax(-1)
        states = layer.attention.output((weights @ value).transpose(1, 2).flatten(2), states)
        states = layer.output(layer.intermediate(states), states)
    return model.classifier(model.pooler(states))[:, 0].float()
