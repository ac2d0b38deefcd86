"""A run's results in words."""

from typing import Any


def _blend(weights: dict[str, float]) -> str:
    from gsjax.learners import LEARNERS

    titles = {kind.name: kind.title for kind in LEARNERS}
    parts = (f"{titles.get(name, name)} ({weight:.0%})" for name, weight in weights.items())
    return f"The answer comes from {', '.join(parts)}."


def _interval(ends: list[float] | None) -> str:
    return f" (90% interval {ends[0]:.1f} to {ends[1]:.1f})" if ends else ""


def _estimate(held: dict[str, Any]) -> list[str]:
    """The error by held-out labels, and what a closer estimate takes."""
    error = f"{held['error']:.1f}%{_interval(held.get('error_interval'))}"
    random = held.get("random_labels", held["labels"])
    kind = "given" if random == held["labels"] else "random"
    said = f"Error on {random} {kind} labels, each held out in turn: {error}."
    if not random:
        said = (
            "The labels look picked rather than drawn at random, so they cannot support a close "
            f"estimate. The error is roughly {error}."
        )
    missing = held.get("random_labels_needed", 0) - random
    if missing <= 0:
        return [said]
    more = f"{missing} more" if random else missing
    return [f"{said} {more} random labels would tell it within 10 points: see suggest --random."]


def _trusted(results: dict[str, Any]) -> list[str]:
    """Which answers can be accepted, and which look like no label."""
    lines, accepted = [], results.get("accepted", {})
    if any(accepted.values()):
        shares = (f"{share:.0%} at {float(least):.0%}" for least, share in accepted.items())
        lines.append(
            f"Answers that can be accepted unseen, by precision: {', '.join(shares)}. "
            "predict --precision marks them."
        )
    elif accepted and results["holdout"]:
        lines.append(
            "No answer can yet be promised a precision of 90%; more random labels may allow it."
        )
    if sizes := results.get("far_groups"):
        which = "a group" if len(sizes) == 1 else f"{len(sizes)} groups"
        lines.append(
            f"No label is near {sum(sizes):,} items in {which}, which may be of a new class. "
            "They get low confidence, and suggest asks about them first."
        )
    return lines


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
            interval = _interval(results.get("intervals", {}).get(name))
            lines.append(f"{title} error: {results[name]:.2f}%{interval}{marks}")
    if copies := results.get("test_copies"):
        lines.append(
            f"{copies:,} of the items scored are copies of training items, so new items will "
            "tend to have a higher error."
        )
    if held := results["holdout"]:
        lines += _estimate(held)
    if held and "gain" in held:
        low, high = held["gain_interval"]
        verdict = "helped" if low > 0 else "hurt" if high < 0 else "made no clear difference"
        lines.append(
            f"Beside the labels alone, the unlabelled data {verdict}: "
            f"a gain of {held['gain']:.1f} points (95% interval {low:.1f} to {high:.1f})."
        )
    if len(lines) == told:
        lines.append("There is no test set and no label was held out, so the error is unknown.")
    return lines + _trusted(results)
