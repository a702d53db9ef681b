import numpy as np
import torch
from scipy import stats

from gap_core.encoding.designs import DesignEncoder
from gap_core.encoding.layout import DesignLayout
from gap_core.feasibility.vae import DesignVae
from gap_core.networks.repeatability import seeded
from tests.markets import table

CPU = torch.device("cpu")


def test_importance_sampled_nll_matches_the_linear_gaussian_closed_form():
    layout = DesignLayout(5, 0, torch.arange(5), torch.zeros(5, dtype=torch.bool))
    with seeded(1, CPU):
        designs = torch.randn(6, 5)
        vae = DesignVae.untrained(layout, designs, (), latent=2)
    vae.requires_grad_(False)
    vae.decoder.direct.weight[5:] = 0  # a constant noise
    vae.encoder.direct.bias[2:] = 1.7  # a proposal wider than the posterior, and off its centre
    mean, deviation = vae.decode(torch.zeros(2))
    loadings = vae.decoder.direct.weight[:5]
    covariance = (loadings @ loadings.T + torch.diag(deviation**2)).numpy()
    expected = -stats.multivariate_normal(mean, covariance).logpdf(designs)
    np.testing.assert_allclose(vae.nll(designs, samples=50_000), expected, atol=0.03)

    designs[:, 4] = torch.nan
    marginal = -stats.multivariate_normal(mean[:4], covariance[:4, :4]).logpdf(designs[:, :4])
    np.testing.assert_allclose(vae.nll(designs, samples=50_000), marginal, atol=0.03)


def test_block_operations_match_a_loop_over_attributes(small_market):
    encoder = DesignEncoder.fit(small_market.designs)
    layout, designs = DesignLayout.of(encoder, CPU), torch.as_tensor(encoder.encode(small_market.designs))
    logits = torch.randn(designs.shape, generator=torch.Generator().manual_seed(0)) * 3
    nll, likeliest = layout.discrete_nll(logits, designs), layout.likeliest(logits)
    for place, attribute in enumerate(encoder.attributes[layout.reals :]):
        block = encoder.blocks[attribute.name]
        if attribute.kind == "binary":
            distribution = torch.distributions.Independent(
                torch.distributions.Bernoulli(logits=logits[:, block]), 1
            )
        else:
            distribution = torch.distributions.OneHotCategorical(logits=logits[:, block])
        torch.testing.assert_close(nll[:, place], -distribution.log_prob(designs[:, block]))
        assert torch.equal(likeliest[:, block], distribution.mode)


def test_sampled_levels_follow_their_probabilities():
    layout = DesignLayout.of(DesignEncoder.fit(table(body=["a", "b", "c"])), CPU)
    with seeded(0, CPU):
        drawn = layout.sample(torch.tensor([0.7, 0.2, 0.1]).log().expand(20_000, 3))
    np.testing.assert_allclose(drawn.mean(0), [0.7, 0.2, 0.1], atol=0.01)
