"""The same towers in plain PyTorch: float32, fused Adam, and a `DataLoader` that fetches whole batches."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.utils.data import BatchSampler, DataLoader, RandomSampler, TensorDataset

from benchmarks.peers.job import Job, Record, serve


class Tower(nn.Module):
    def __init__(self, inputs: int, hidden: Sequence[int], outputs: int) -> None:
        super().__init__()
        stack = [each for pair in pairwise([inputs, *hidden]) for each in (nn.Linear(*pair), nn.ReLU())]
        self.hidden = nn.Sequential(*stack, nn.Linear(hidden[-1], outputs))
        self.linear = nn.Linear(inputs, outputs, bias=False)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.linear(inputs) + self.hidden(inputs)


def fit(job: Job) -> Record:
    arrays = (*job.purchases("fit"), job.array("designs"))
    buyers, choices, designs = (torch.as_tensor(each, device=job.device) for each in arrays)
    buyer_tower = Tower(buyers.shape[1], job.hidden, job.features).to(job.device)
    design_tower = Tower(designs.shape[1], job.design_hidden, job.features).to(job.device)
    constants = designs.new_zeros(len(designs)).requires_grad_()
    weights = [*buyer_tower.parameters(), *design_tower.parameters(), constants]
    optimizer = torch.optim.Adam(weights, job.rate, fused=True)
    dataset = TensorDataset(buyers, choices)
    loader = DataLoader(dataset, None, sampler=BatchSampler(RandomSampler(dataset), job.batch_size, False))
    record = Record()
    for _ in range(job.epochs):
        for batch, chosen in loader:
            utilities = torch.addmm(constants, buyer_tower(batch), design_tower(designs).T)
            loss = nn.functional.cross_entropy(utilities, chosen)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        loss.item()  # waits for the device
        record.mark()
    return record


if __name__ == "__main__":
    serve(fit)
