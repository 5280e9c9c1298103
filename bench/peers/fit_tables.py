"""Fits PyOD's outlier detectors with default settings, and computes the ROC AUC on the training rows.

Usage: fit_tables.py SEED_COUNT TABLE.csv...
"""
import json
import statistics
import sys
import time

import numpy as np
import torch
from pyod.models.auto_encoder import AutoEncoder
from pyod.models.iforest import IForest
from sklearn.metrics import roc_auc_score

torch.set_num_threads(1)  # the fastest setting for networks this small
seed_count = int(sys.argv[1])
tables = [np.genfromtxt(path, delimiter=",", names=True) for path in sys.argv[2:]]
results = {}
for name, detector in (("autoencoder", AutoEncoder), ("isolation forest", IForest)):
    roc_aucs, seconds = [], 0.0
    detector(verbose=0).fit(np.random.rand(64, 4))  # warm-up, so that library loading is not timed
    for table in tables:
        features = np.column_stack([table[column] for column in table.dtype.names or () if column != "label"])
        for seed in range(seed_count):
            model = detector(random_state=seed, verbose=0)
            start = time.perf_counter()
            model.fit(features)
            seconds += time.perf_counter() - start
            roc_aucs.append(float(roc_auc_score(table["label"], model.decision_scores_)))
    results[name] = {"roc_auc": statistics.mean(roc_aucs), "seconds": seconds / seed_count}
print(json.dumps(results))
