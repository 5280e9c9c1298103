"""Trains a PyTorch autoencoder with 32 latent dimensions on Fashion-MNIST.

Usage: fit_images.py TRAIN.gz TEST.gz
"""
import gzip
import json
import math
import sys
import time

import numpy as np
import torch
from torch import nn

EPOCH_COUNT, BATCH_SIZE = 20, 128


def load_images(path: str) -> torch.Tensor:
    with gzip.open(path) as file:
        return torch.tensor(np.frombuffer(file.read(), np.uint8, offset=16).reshape(-1, 784)) / 255


training, test = load_images(sys.argv[1]), load_images(sys.argv[2])
torch.manual_seed(0)
torch.set_flush_denormal(True)
model = nn.Sequential(nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 32),
                      nn.Linear(32, 256), nn.ReLU(), nn.Linear(256, 784), nn.Sigmoid())
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, EPOCH_COUNT * math.ceil(len(training) / BATCH_SIZE))

start = time.perf_counter()
for _ in range(EPOCH_COUNT):
    for indices in torch.randperm(len(training)).split(BATCH_SIZE):
        batch = training[indices]
        optimizer.zero_grad()
        nn.functional.mse_loss(model(batch), batch).backward()
        optimizer.step()
        schedule.step()
seconds = time.perf_counter() - start
print(json.dumps({"seconds": seconds, "test_mse": nn.functional.mse_loss(model(test), test).item()}))
