"""Chooses the default encoder for some texts."""

from collections.abc import Sequence

from gsjax.models.pretrained.hub import ENGLISH, MULTILINGUAL

_SAMPLE = 1000
_SIGNS = 300  # Of each text.
# A log likelihood ratio that 1% of the suite's Stack Overflow titles pass, and most foreign texts.
_SURELY_FOREIGN = 10
_TOLERATED = 0.03


def default_backbone(texts: Sequence[str]) -> str:
    """The English encoder, which is smaller and better there, unless some texts are not English."""
    import py3langid

    filled = [text for text in texts if text]
    sample, foreign = filled[:: len(filled) // _SAMPLE + 1], 0
    for text in sample:
        scores = dict(py3langid.rank(text[:_SIGNS].encode(errors="replace").decode()))
        foreign += max(scores.values()) - scores["en"] > _SURELY_FOREIGN
    return MULTILINGUAL if foreign > _TOLERATED * len(sample) else ENGLISH
