"""Finds a pretrained model's files, in a folder or on the Hugging Face hub."""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from gsjax.data.file_notes import remembered
from gsjax.errors import UserError, say
from gsjax.files import data_dir, read_json, replacing

DINOV2 = "facebook/dinov2-small"
ENGLISH = "intfloat/e5-small-v2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SIGLIP = "google/siglip-base-patch16-224"

REVISIONS = {
    DINOV2: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    ENGLISH: "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    MINILM: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    MULTILINGUAL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    SIGLIP: "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
}
"""The commits that these names mean, so that a change on the hub changes no result."""

WEIGHTS = "model.safetensors"
ENGLISH_DIGEST = "45bfa60070649aae2244fbc9d508537779b93b6f353c17b0f95ceccb1c5116c1"
"""That of the English model's weights, by which a local copy is known under any name."""


@dataclasses.dataclass(frozen=True)
class Source:
    """A model's files. Each is downloaded once, when it is first asked for.

    Attributes:
        name: A hub name, or the absolute path of a folder.
    """

    name: str

    @classmethod
    def named(cls, name: str) -> "Source":
        """The folder of this name if there is one, and else the hub's model."""
        folder = Path(name).expanduser()
        return cls(str(folder.resolve()) if folder.is_dir() else name)

    def find(self, file: str) -> Path | None:
        """The path of a file, or ``None`` if the model has no such file."""
        if Path(self.name).is_dir():
            path = Path(self.name, file)
            return path if path.is_file() else None
        try:
            return _from_hub(self.name, file)
        except Exception as error:  # The client raises its HTTP library's errors as well.
            raise UserError(
                f"cannot get {file} of the backbone {self.name!r} ({type(error).__name__}). "
                "Without the Hugging Face hub, set --config.model.backbone, or the estimator's "
                f"backbone, to a local folder with that model's {WEIGHTS} and JSON files. With "
                "--config.model.backbone=none, images train from scratch and text is left out"
            ) from error

    def path(self, file: str) -> Path:
        """The path of a file that the model must have."""
        path = self.find(file)
        if path is None:
            raise UserError(f"the backbone {self.name} has no {file}")
        return path

    def json(self, file: str) -> Any:
        """The contents of a JSON file that the model may have; empty if it has none."""
        path = self.find(file)
        return read_json(path) if path else {}

    def digest_of(self, file: str) -> str:
        """The SHA-256 of a file."""
        path = self.path(file)
        return remembered(f"sha256 {path}", [path], _sha256)[0]

    @property
    def digest(self) -> str:
        """Identifies the weights."""
        return self.digest_of(WEIGHTS)


def _from_hub(name: str, file: str) -> Path | None:
    """Asks the hub only what no earlier run has, so that later runs work offline."""
    import huggingface_hub as hub

    revision = REVISIONS.get(name)
    known = hub.try_to_load_from_cache(name, file, revision=revision)
    if isinstance(known, str):
        return Path(known)
    if known is not None:  # The client's note that there is no such file.
        return None
    listing = data_dir() / "features/notes" / f"{quote(name, safe='')}.json"
    if not listing.exists():
        files = hub.list_repo_files(name, revision=revision)
        listing.parent.mkdir(parents=True, exist_ok=True)
        with replacing(listing) as partial:
            partial.write_text(json.dumps(files))
    if file not in read_json(listing):
        return None
    if file == WEIGHTS:
        say(f"Downloading the pretrained encoder {name} from the Hugging Face hub, once.")
    return Path(hub.hf_hub_download(name, file, revision=revision))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
