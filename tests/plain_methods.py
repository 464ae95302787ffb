"""The guard, analogy and the other designs, done plainly. It imports nothing from wuglab."""

import math

import torch
from plain import SLOT


def read(plain, ids):
    """The states that the output layer reads, and the log-probabilities."""
    states = []
    hook = plain.model.get_output_embeddings().register_forward_pre_hook(
        lambda module, inputs: states.append(inputs[0][0])
    )
    found = plain.model(input_ids=torch.tensor([ids])).logits[0].log_softmax(-1)
    hook.remove()
    return states[0], found


@torch.no_grad()
def in_ordinary_text(plain, sentences):
    """The mean state, and each novel word's mean probability, over every position of short text."""
    states, shares = [], []
    for ids, words in map(plain.encode, sentences):
        places = [p for p, word in enumerate(words) if word is not None]
        for hidden in [places[first::5] for first in range(5)] if plain.masked else [places]:
            mask = plain.tokenizer.mask_token_id
            text = [mask if plain.masked and p in hidden else i for p, i in enumerate(ids)]
            at = [p - (not plain.masked) for p in hidden]
            state, found = read(plain, text)
            states.append(state[at])
            shares.append(found[at, plain.first :].exp())
    return torch.cat(states).mean(0), torch.cat(shares).mean(0)


def train_guarded(plain, exposures, only_novel, ordinary, rates, probability, limit, steps=70):
    """`rates` has one for each side. Gives the number of steps taken."""
    tables, new = plain.tables, slice(plain.first, None)
    mean_state, shares = in_ordinary_text(plain, ordinary)
    direction = mean_state / mean_state.norm()
    ceilings = (2 * shares).clamp(min=limit / len(shares)).log()

    def level(rows):
        return rows - (rows @ direction)[:, None] * direction

    @torch.no_grad()
    def excess():
        scores = {word: [] for word in plain.id_of}
        for text in exposures:
            for word, score in zip(SLOT.findall(text), plain.token_scores(text, True), strict=True):
                scores[word].append(score)
        odds = torch.stack([torch.stack(own).mean() for own in scores.values()]).exp().logit()
        shares = in_ordinary_text(plain, ordinary)[1].log()
        return torch.stack([odds - math.log(probability / (1 - probability)), shares - ceilings], 1)

    groups = [{"params": t.requires_grad_(), "lr": r} for t, r in zip(tables, rates, strict=True)]
    optimizer, moving = torch.optim.Adam(groups), torch.ones(len(shares), dtype=torch.bool)
    for step in range(1, steps + 1):
        earlier, before = excess(), [table.data[new].clone() for table in tables]
        optimizer.zero_grad()
        plain.exposure_loss(exposures, only_novel)(step).backward()
        for table in tables:
            table.grad[: plain.first] = 0
        tables[-1].grad[new] = level(tables[-1].grad[new])
        optimizer.step()
        changes = [
            (t.data[new] - old) * moving[:, None] for t, old in zip(tables, before, strict=True)
        ]
        changes[-1] = level(changes[-1])
        for table, old, change in zip(tables, before, changes, strict=True):
            table.data[new] = old + change
        later = excess()
        for word in torch.where(moving & (later > 0).any(1))[0]:
            over = later[word] > 0
            kept = (earlier[word] / (earlier[word] - later[word]))[over].min().clamp(0, 1)
            for table, old, change in zip(tables, before, changes, strict=True):
                table.data[plain.first + word] = old[word] + kept * change[word]
            moving[word] = False
        if not moving.any():
            break
    return step


def whole_words(tokenizer):
    """Each token that is a word of letters in mid-sentence."""
    lead, found = tokenizer.encode("the", add_special_tokens=False), {}
    for token in set(range(len(tokenizer))) - set(tokenizer.all_special_ids):
        before, space, word = tokenizer.decode([*lead, token]).strip().partition(" ")
        if space and word.isalpha():
            found[token] = word
    return found


@torch.no_grad()
def substitutes(model, tokenizer, exposures):
    """Every whole word, by how well it fits the `___` of all the exposures."""
    masked, scores = "MaskedLM" in type(model).__name__, {}
    for token, word in whole_words(tokenizer).items():
        scores[word] = 0.0
        for text in exposures:
            dog, cat = (
                tokenizer.encode(text.replace("___", w), add_special_tokens=masked)
                for w in ("dog", "cat")
            )
            place = next(p for p, (a, b) in enumerate(zip(dog, cat, strict=True)) if a != b)
            if masked:
                dog[place] = tokenizer.mask_token_id
                scores[word] += (
                    model(torch.tensor([dog])).logits[0, place].log_softmax(-1)[token].item()
                )
            else:
                ids = torch.tensor([tokenizer.bos_token_id, *dog[:place], token, *dog[place + 1 :]])
                found = model(ids[None]).logits[0, :-1].log_softmax(-1).gather(1, ids[1:, None])
                scores[word] += found[place:].sum().item()
    return dict(sorted(scores.items(), key=lambda pair: -pair[1]))


def at_own_places(plain, sentence):
    """Each novel word's log-probability, with the other novel words and every `{_}` masked."""
    mask = plain.tokenizer.mask_token_id
    ids, _ = plain.encode(sentence.replace("{_}", plain.tokenizer.mask_token))
    found = read(plain, [mask if i >= plain.first else i for i in ids])[1]
    return torch.stack([found[p, i] for p, i in enumerate(ids) if i >= plain.first])


def after_context(plain, context, sentence):
    """The log-probabilities of the sentence's tokens alone."""
    skipped = sum(word is not None for word in plain.encode(context)[1])
    return plain.token_scores(f"{context} {sentence}")[skipped:]


def as_utterances(plain, utterances):
    """Of a causal model, with its start token before each."""
    ids = [token for utterance in utterances for token in plain.encode(utterance)[0]]
    return read(plain, ids)[1][range(len(ids) - 1), ids[1:]]
