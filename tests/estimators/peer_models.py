"""Run in the peers' environment: trains their models, imports each, and saves both sides' answers."""

import sys
from pathlib import Path

import numpy as np

import tmhw


def train_and_import(kind, folder):
    rng = np.random.RandomState(0)
    X = rng.randint(2, size=(1500, 21)).astype(np.uint32)
    y = np.where(rng.rand(1500) < 0.2, rng.randint(3, size=1500), X[:, :3].sum(axis=1) % 3).astype(np.uint32)
    if kind.endswith("two"):
        y %= 2
    if kind.startswith("tmu"):
        from tmu.models.classification.coalesced_classifier import TMCoalescedClassifier
        from tmu.models.classification.vanilla_classifier import TMClassifier

        patches = {"patch_dim": (2, 2)} if "convolutional" in kind else {}
        peer = (TMCoalescedClassifier if "coalesced" in kind else TMClassifier)(
            20, 8, 3.0, weighted_clauses=kind != "tmu", seed=1, **patches
        )
        peer.fit(X[:500].reshape(-1, 3, 7) if patches else X[:500], y[:500])
        importer, predict = tmhw.from_tmu, peer.predict
    elif kind.startswith("py"):
        from pyTsetlinMachine.tm import MultiClassTsetlinMachine

        peer = MultiClassTsetlinMachine(40, 2, 3.0, weighted_clauses="weighted" in kind, indexed="indexed" in kind)
        peer.fit(X[:500], y[:500], epochs=3)
        importer, predict = tmhw.from_pytsetlinmachine, peer.predict
    else:
        import green_tsetlin

        peer = green_tsetlin.TsetlinMachine(n_literals=21, n_clauses=30, n_classes=3, s=3.0, threshold=20)
        trainer = green_tsetlin.Trainer(peer, n_epochs=3, progress_bar=False, seed=1)
        trainer.set_train_data(X[:500].astype(np.uint8), y[:500])
        trainer.set_eval_data(X[:500].astype(np.uint8), y[:500])
        trainer.train()
        predictor = peer.get_predictor()
        importer, predict = tmhw.from_green_tsetlin, lambda X: [predictor.predict(x) for x in X.astype(np.uint8)]
    try:
        importer(peer).save(folder / "model.npz")
        np.savez(folder / "peer.npz", X=X, y=y, predictions=predict(X))
    except tmhw.InputError as error:
        (folder / "refused.txt").write_text(str(error))


for kind in sys.argv[2:]:
    folder = Path(sys.argv[1]) / kind
    folder.mkdir()
    train_and_import(kind, folder)
