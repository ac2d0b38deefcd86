"""A run's results in words."""

from typing import Any


def _blend(weights: dict[str, float]) -> str:
    from gsjax.learners import LEARNERS

    titles = {kind.name: kind.title for kind in LEARNERS}
    parts = (f"{titles.get(name, name)} ({weight:.0%})" for name, weight in weights.items())
    return f"The answer comes from {', '.join(parts)}."


def describe(results: dict[str, Any]) -> list[str]:
    """Sentences for the contents of ``results.json``."""
    lines = [f"Done in {results['seconds']:.0f} s, without a network."]
    if results["steps"]:
        lines = [f"{results['steps']:,} steps in {results['seconds']:.0f} s."]
    if results.get("class_shares"):
        lines.append(_blend(results["learners"]))
    if worth := results.get("names_worth"):
        lines.append(
            f"The class names agree with the labels: each counts as up to {worth:.1f} more."
        )
    told = len(lines)
    marks = " (with the oracle prior)" if results["oracle"] else ""
    if results["pretrained"]:
        marks += f" (pretrained: {results['pretrained']})"
    for name, title in (("val_error", "Validation"), ("test_error", "Test")):
        if results[name] is not None:
            lines.append(f"{title} error: {results[name]:.2f}%{marks}")
    if copies := results.get("test_copies"):
        lines.append(
            f"{copies:,} of the items scored are copies of training items, so new items will "
            "tend to have a higher error."
        )
    if held := results["holdout"]:
        lines.append(
            f"Error on {held['labels']} given labels, each held out in turn: {held['error']:.1f}%. "
            "The final model has them all, and tends to do better."
        )
    if held and "gain" in held:
        low, high = held["gain_interval"]
        verdict = "helped" if low > 0 else "hurt" if high < 0 else "made no clear difference"
        lines.append(
            f"With labels alone: {held['labels_only_error']:.1f}%. The unlabelled data {verdict}: "
            f"a gain of {held['gain']:.1f} points (95% interval {low:.1f} to {high:.1f})."
        )
    if len(lines) == told:
        lines.append("There is no test set and no label was held out, so the error is unknown.")
    return lines
