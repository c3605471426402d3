"""A vocabulary small enough to read: ten text tokens, end-of-text, two control tokens and 200 timestamps."""

import torch

from whisperapp.processors.history import History
from whisperapp.processors.vocabulary import Vocabulary

END, FIRST, SIZE = 10, 13, 213
TOY = Vocabulary(END, FIRST, SIZE)
TEXT = set(range(END))


def at(step):
    return FIRST + step


def stamps(first, stop=SIZE - FIRST):
    return set(range(at(first), at(stop)))


def history(*rows, speech_end=0, litter=FIRST + 150):
    """What lies past each row's length must be ignored."""
    span = max(map(len, rows)) + 2
    tokens = torch.tensor([[*row, *[litter] * (span - len(row))] for row in rows])
    return History(tokens, torch.tensor([len(row) for row in rows]), torch.full((len(rows),), speech_end))


def talkative(rows=1):
    """Logits under which text outweighs the timestamps, with control tokens banned as they always are."""
    logits = torch.zeros(rows, SIZE)
    logits[:, END + 1 : FIRST], logits[:, FIRST:] = -torch.inf, -20
    return logits


def open_ids(row):
    return set(row.isfinite().nonzero().flatten().tolist())


def allowed(processor, tokens, **how):
    return open_ids(processor(talkative(), history(tokens, **how))[0])


def banned(processor, tokens, **how):
    return open_ids(talkative()[0]) - allowed(processor, tokens, **how)


def random_transcript(random, length, words=END):
    """Tokens in the order that Whisper writes them, cut off anywhere."""
    tokens, step = [], random.randrange(5)
    while len(tokens) < length:
        tokens += [at(step), *(random.randrange(words) for _ in range(random.randint(1, 5)))]
        step += random.randint(1, 9)
        tokens.append(at(step))
        step += random.choice([0, 0, 3])
    return tokens[:length]
