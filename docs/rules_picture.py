"""Draws docs/rules.png: the rules that a small machine learns from two columns of Iris."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from sklearn.datasets import load_iris

import tmhw

iris = load_iris(as_frame=True)
X = iris.data.iloc[:, 2:].set_axis(["length", "width"], axis=1)
y = iris.target_names[iris.target]
model = tmhw.TsetlinClassifier(4, 4, 3.0, weighted=True, booleanizer=tmhw.Booleanizer(8)).fit(X, y)
rules = tmhw.extract_rules(model)

figure = Figure(figsize=(11, 4.2), layout="constrained")
for panel, label in zip(figure.subplots(1, 3, sharex=True, sharey=True), model.classes_, strict=True):
    panel.scatter(X.length, X.width, s=12, c=["black" if name == label else "silver" for name in y], zorder=2)
    for rule in (rule for rule in rules if rule.label == label):
        box = {"length": [0.5, 7.3], "width": [-0.1, 2.7]}
        for condition in rule.conditions:
            box[condition.column][condition.test.startswith("<")] = condition.value
        (left, right), (bottom, top) = box.values()
        colour = "tab:green" if rule.weight > 0 else "tab:red"
        panel.add_patch(Rectangle((left, bottom), right - left, top - bottom, color=colour, alpha=0.2, label=str(rule)))
    panel.set(title=f"Votes for and against {label}", xlabel="petal length, cm", xlim=(0.5, 7.3), ylim=(-0.1, 2.7))
    panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), fontsize=9, frameon=False)
figure.axes[0].set_ylabel("petal width, cm")
figure.savefig(Path(__file__).with_name("rules.png"), dpi=90, metadata={"Software": None})
