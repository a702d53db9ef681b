import pytest
import torch

from gap_core.demand.appeal import Warp
from gap_core.demand.constants import INTERVAL_Z
from gap_core.demand.fit_appeal import AppealFit, Evidence


def recover(truth, price_effect=-1.0, openings=lambda inputs, noise: 0 * noise):
    """Fit on 300 designs whose mean utility is `truth(attributes, noise)`, and predict 1,000 others."""
    generator = torch.Generator().manual_seed(0)
    inputs, (noise, premium) = (
        torch.randn(1300, 4, generator=generator),
        torch.randn(2, 1300, generator=generator),
    )
    utility, premium, tastes = truth(inputs, noise), 0.3 * premium[:300], inputs[:, :2]
    observed = utility[:300] + price_effect * premium
    fit = AppealFit(
        Evidence(
            inputs[:300],
            torch.arange(4),
            tastes[:300],
            torch.eye(2),
            observed,
            torch.full((300,), 1e4),
            premium,
            openings(inputs, noise)[:300],
        )
    )
    appeal, _ = fit.finish(utility[:300], torch.zeros(300))
    return fit, *appeal(inputs[300:], tastes[300:])[:2], utility[300:]


def test_the_mean_the_interval_and_the_price_effect_are_recovered():
    fit, median, spread, actual = recover(
        lambda x, noise: x[:, 0] - x[:, 1] ** 2 / 2 + 0.3 * noise, price_effect=-2.5
    )
    assert float((median - actual).std()) < 0.36
    assert 0.75 < float(((median - actual).abs() < INTERVAL_Z * spread).float().mean()) < 0.9
    assert fit.elasticity()[0] == pytest.approx(-2.5, abs=0.2)


def test_the_interval_widens_for_hits_where_hits_are_less_certain():
    _, median, spread, actual = recover(lambda x, noise: torch.nn.functional.softplus(1.5 * x[:, 0] + noise))
    hits = median > median.quantile(0.75)
    assert spread[hits].mean() > 1.5 * spread[~hits].mean()
    assert float(((median - actual).abs() < INTERVAL_Z * spread)[hits].float().mean()) > 0.7


def test_a_price_effect_of_the_wrong_sign_is_held_below_zero():
    assert -0.1 < recover(lambda x, noise: x[:, 0] + 0.3 * noise, price_effect=2.0)[0].elasticity()[0] < 0


@pytest.mark.parametrize("part", [0, 0.5, 1])
def test_openings_are_trusted_as_far_as_they_predict(part):
    def openings(inputs, noise):
        return (40 * inputs[:, 3]).sin()  # too rough for the kernel to learn

    fit = recover(lambda x, noise: x[:, 0] + part * openings(x, noise) + 0.3 * noise, openings=openings)[0]
    assert float(fit.trust) == pytest.approx(part, abs=0.1)


def test_the_warps_inverse_and_slope_are_exact():
    warp, utility = Warp(1.0, 2.0, torch.tensor([1.2, -0.4])), torch.linspace(-9, 9, 37).requires_grad_()
    torch.testing.assert_close(warp.inverse(warp(utility)), utility, atol=1e-4, rtol=0)
    torch.testing.assert_close(warp.slope(utility), torch.autograd.grad(warp(utility).sum(), utility)[0])
