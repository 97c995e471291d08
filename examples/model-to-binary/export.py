"""Trains a small network to tell which way a line runs, and prints it as linalg on tensors.

It needs the packages torch and torch-mlir: python export.py > model.mlir
"""

import torch
from torch import nn
from torch_mlir import fx

SIDE = 8


def lines():
    """Pictures of one line each, and their directions: horizontal, vertical, falling or rising."""
    row, column = torch.meshgrid(torch.arange(SIDE), torch.arange(SIDE), indexing="ij")
    levels = [row - SIDE // 2, column - SIDE // 2, row - column, row + column - SIDE + 1]
    shifts = range(-3, 4)
    pictures = torch.stack([level == shift for level in levels for shift in shifts])
    return pictures.float().unsqueeze(1), torch.arange(len(levels)).repeat_interleave(len(shifts))


torch.manual_seed(0)
network = nn.Sequential(
    *(nn.Conv2d(1, 4, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
    *(nn.Conv2d(4, 4, 3, padding=1), nn.Tanh(), nn.MaxPool2d(2)),
    *(nn.Flatten(), nn.Linear(16, 4)),
)
pictures, directions = lines()
optimizer = torch.optim.Adam(network.parameters(), lr=0.02)
for _ in range(100):
    optimizer.zero_grad()
    nn.functional.cross_entropy(network(pictures + 0.1 * torch.randn_like(pictures)), directions).backward()
    optimizer.step()

model = nn.Sequential(network, nn.Softmax(dim=1)).eval()
print(fx.export_and_import(model, pictures[:1], output_type="linalg-on-tensors", func_name="classify"))
