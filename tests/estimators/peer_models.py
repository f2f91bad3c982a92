"""Run in the peers' environment: trains their models, imports each, and saves both sides' answers."""

import functools
import sys
from pathlib import Path

import numpy as np

import tmhw

#: The shape of a sample and of a patch, for the convolutional kinds.
SHAPES = {
    "square": ((6, 6), (3, 2)),
    "wide": ((4, 7, 2), (2, 3)),
    "tall": ((8, 3), (4, 2)),
    "signal": ((12, 1, 3), (3, 1)),
    "whole": ((3, 5), (3, 5)),
}


def train_and_import(kind, folder):
    rng = np.random.RandomState(0)
    X = rng.randint(2, size=(1500, 21)).astype(np.uint32)
    y = np.where(rng.rand(1500) < 0.2, rng.randint(3, size=1500), X[:, :3].sum(axis=1) % 3).astype(np.uint32)
    if kind.endswith("two"):
        y %= 2
    patch = None
    if kind.split("-")[-1] in SHAPES:
        shape, patch = SHAPES[kind.split("-")[-1]]
        X = (rng.rand(1500, *shape) < 0.15 + 0.25 * y.reshape(-1, *[1] * len(shape))).astype(np.uint32)
    if kind.startswith("tmu"):
        from tmu.models.classification.coalesced_classifier import TMCoalescedClassifier
        from tmu.models.classification.vanilla_classifier import TMClassifier

        patches = {"patch_dim": patch, "feature_negation": "positive" not in kind}
        peer = (TMCoalescedClassifier if "coalesced" in kind else TMClassifier)(
            20, 8, 3.0, weighted_clauses=kind != "tmu", seed=1, **patches
        )
        peer.fit(X[:500], y[:500])
        importer, predict = tmhw.from_tmu, peer.predict
        for bank in map(peer.clause_banks.__getitem__, range(3)) if kind == "tmu-stale" else ():
            # As on a GPU, the host's copy is blank until it is asked for.
            bank.synchronize_clause_bank = functools.partial(np.copyto, bank.clause_bank, bank.clause_bank.copy())
            bank.clause_bank[:] = 0
    elif kind.startswith("py"):
        from pyTsetlinMachine.tm import MultiClassConvolutionalTsetlinMachine2D, MultiClassTsetlinMachine

        peer = MultiClassTsetlinMachine(
            40,
            2,
            3.0,
            weighted_clauses="weighted" in kind,
            indexed="indexed" in kind,
            append_negated="positive" not in kind,
        )
        if patch:
            peer = MultiClassConvolutionalTsetlinMachine2D(20, 15, 3.0, patch, weighted_clauses=True)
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
        multi_label = green_tsetlin.TsetlinMachine(21, 30, 3, 3.0, 20, multi_label=True)
        # green-tsetlin aborts when it trains such a model, so this one borrows the other's state.
        peer.save_state(str(folder / "state.npz"))
        multi_label.load_state(str(folder / "state.npz"))
        try:
            tmhw.from_green_tsetlin(multi_label)
        except tmhw.InputError as error:
            (folder / "multi-label.txt").write_text(str(error))
        importer, predict = tmhw.from_green_tsetlin, lambda X: [predictor.predict(x) for x in X.astype(np.uint8)]
    importer(peer).save(folder / "model.npz")
    np.savez(folder / "peer.npz", X=X, y=y, predictions=predict(X))


def train_and_import_regressor(kind, folder):
    """Most targets are the highest, so that some sums overshoot it."""
    rng = np.random.RandomState(0)
    X = rng.randint(2, size=(1500, 21)).astype(np.uint32)
    y = np.minimum(X[:, :4] @ [4.0, 2, 1, 1], 4) * 1.5 - 2.25
    if kind.startswith("tmu"):
        from tmu.models.regression.vanilla_regressor import TMRegressor

        peer = TMRegressor(31, 60, 3.0, weighted_clauses=True, feature_negation="positive" not in kind, seed=1)
        for _ in range(3):
            peer.fit(X[:500], y[:500])
    else:
        from pyTsetlinMachine.tm import RegressionTsetlinMachine

        peer = RegressionTsetlinMachine(31, 60 if "weighted" in kind else 8, 3.0, weighted_clauses="weighted" in kind)
        peer.fit(X[:500], y[:500], epochs=3)
    (tmhw.from_tmu if kind.startswith("tmu") else tmhw.from_pytsetlinmachine)(peer).save(folder / "model.npz")
    np.savez(folder / "peer.npz", X=X, y=y, predictions=peer.predict(X))


for kind in sys.argv[2:]:
    folder = Path(sys.argv[1]) / kind
    folder.mkdir()
    (train_and_import_regressor if "regressor" in kind else train_and_import)(kind, folder)
