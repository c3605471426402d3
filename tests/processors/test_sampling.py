from functools import partial

import pytest
import torch
import transformers

from tests.processors.toy import history
from whisperapp.processors import sampling
from whisperapp.processors.vocabulary import Vocabulary

Sampler, START = partial(sampling.Sampler, Vocabulary(0, 0, 5000)), history([])
CHANCES = torch.tensor([0.1, 0.0, 0.4, 0.2, 0.3, 0.0])


def counts(sampler, temperature=1.0):
    """How often each token is drawn by 100 evenly spread numbers."""
    uniform = (torch.arange(100) + 0.5) / 100
    tokens = sampler(CHANCES.log().expand(100, -1), START, torch.full((100,), temperature), uniform)
    return tokens.bincount(minlength=len(CHANCES)).tolist()


def test_tokens_are_drawn_as_often_as_they_are_likely():
    assert counts(Sampler()) == [10, 0, 40, 20, 30, 0]


def test_a_lower_temperature_sharpens_the_choice():
    assert counts(Sampler(), 0.5) == [3, 0, 54, 13, 30, 0]
    assert counts(Sampler(), 1e-40) == [0, 0, 100, 0, 0, 0]


def test_each_row_has_its_own_temperature_and_zero_takes_the_likeliest():
    tokens = Sampler()(CHANCES.log().expand(2, -1), START, torch.tensor([0.0, 1.0]), torch.tensor([0.99, 0.99]))
    assert tokens.tolist() == [2, 4]


def test_top_k_draws_from_the_k_likeliest():
    assert counts(Sampler(top_k=2)) == [0, 0, 57, 0, 43, 0]
    assert counts(Sampler(top_k=5)) == counts(Sampler(top_k=10**6)) == counts(Sampler())


def test_top_p_draws_from_the_fewest_tokens_that_reach_p():
    assert counts(Sampler(top_p=0.65)) == counts(Sampler(top_k=2))
    assert counts(Sampler(top_p=0.75)) == counts(Sampler(top_k=3))
    assert counts(Sampler(top_p=1e-12)) == counts(Sampler(top_k=1))


@pytest.mark.parametrize("uniform", [0.0, 1.0])
def test_a_banned_token_is_never_drawn_even_at_the_extremes(uniform):
    logprobs = torch.tensor([[0.0, 0.5, 0.5, 0.0]]).log()
    assert Sampler()(logprobs, START, torch.tensor([100.0]), torch.tensor([uniform])).item() in (1, 2)


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p"), [(0.3, 5000, 0.9), (1, 40, 0.5), (2, 5000, 0.97), (1, 7, 1)]
)
def test_the_chances_equal_those_of_transformers(temperature, top_k, top_p):
    logprobs = (torch.randn(20, 5000, generator=torch.Generator().manual_seed(0)) * 3).log_softmax(1)
    expected = transformers.TemperatureLogitsWarper(float(temperature))(None, logprobs)
    expected = transformers.TopKLogitsWarper(top_k)(None, expected)
    expected = transformers.TopPLogitsWarper(top_p)(None, expected).softmax(1)
    weights = Sampler(top_k, top_p).weights(
        logprobs - logprobs.amax(1, keepdim=True), START, torch.full((20,), temperature)
    )
    torch.testing.assert_close(weights / weights.sum(1, keepdim=True), expected)
