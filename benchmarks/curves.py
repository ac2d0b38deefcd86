"""Draws the logged test error of finished runs against their wall time.

python benchmarks/curves.py docs/error_against_time.png PUBLISHED_ERROR RUN_FOLDER ...
"""

import sys
from pathlib import Path

from matplotlib.figure import Figure

from gsjax.files import read_json
from gsjax.training.metrics import read_metrics

figure = Figure((6.5, 3.8), layout="constrained")
axes = figure.subplots()
for folder in map(Path, sys.argv[3:]):
    points = [
        (r["seconds"] / 60, r["test_error"]) for r in read_metrics(folder) if "test_error" in r
    ]
    axes.plot(
        *zip(*points, strict=True), marker=".", label=read_json(folder / "config.json")["variant"]
    )
axes.axhline(float(sys.argv[2]), color="grey", linestyle=":", label="GSCNN as published")
axes.set(xlabel="minutes", ylabel="test error (%)", yscale="log", xlim=(0, None))
axes.yaxis.set(major_formatter="{x:g}", minor_formatter="{x:g}")
axes.legend(frameon=False, ncols=2)
figure.savefig(sys.argv[1], dpi=110)
