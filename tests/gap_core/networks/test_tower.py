import pytest
import torch

from gap_core.networks.repeatability import seeded
from gap_core.networks.tower import Tower

CPU = torch.device("cpu")


@pytest.mark.parametrize("hidden", [(), (6,), (6, 5)])
def test_the_tower_and_its_gradients_match_the_plain_formula(hidden):
    with seeded(0, CPU):
        tower, inputs = Tower(torch.randn(7), torch.rand(7), hidden, 3, gated=True), torch.randn(2, 9, 7)
        for each in (tower.gate, *tower.biases()):
            torch.nn.init.normal_(each)
    scaled = values = (inputs.requires_grad_() - tower.centre) * tower.scale * tower.gate
    for place, layer in enumerate(tower.layers):
        values = layer(values.relu() if place else values)
    ours, plain = tower(inputs), tower.direct(scaled) + (values if hidden else 0)
    gradients = (
        torch.autograd.grad(each.square().sum(), [inputs, *tower.parameters()]) for each in (ours, plain)
    )
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)


def test_dropout_acts_only_in_training():
    with seeded(0, CPU):
        tower, inputs = Tower(torch.zeros(7), torch.ones(7), (64,), 3, dropout=0.5), torch.randn(9, 7)
        assert not torch.equal(tower(inputs), tower(inputs))
        assert torch.equal(tower.eval()(inputs), tower(inputs))
