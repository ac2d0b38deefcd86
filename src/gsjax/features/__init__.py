"""Fitted steps from items to the arrays that learners see.

Each step accepts the data at ``fit`` or declines it. A new one is a file here, and an entry below.
"""

from gsjax.features.backbone import Encode
from gsjax.features.base import Step
from gsjax.features.indicators import Indicators
from gsjax.features.pixels import Pixels
from gsjax.features.ranks import Ranks
from gsjax.features.relevance import Relevant
from gsjax.features.scaling import Center, Floats, Project, RowLength, Standardize
from gsjax.features.table import Columns
from gsjax.features.text import AppendText, EncodeText

ENCODERS: tuple[type[Step], ...] = (Columns, Pixels, EncodeText, Encode)
"""These read no label, and are applied once to all items."""

TRANSFORMS: tuple[type[Step], ...] = (
    Relevant,
    Indicators,
    Standardize,
    Ranks,
    RowLength,
    Project,
    Center,
    Floats,
    AppendText,
)
"""These follow. One that reads the labels is fitted anew for each held-out fold."""
