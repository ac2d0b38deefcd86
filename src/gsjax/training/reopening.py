"""Opens the data of a finished run again, to go on with its model."""

from pathlib import Path

from gsjax import config
from gsjax.errors import UserError
from gsjax.files import check_format, read_json
from gsjax.recipes import Values

_PATHS = ("data.path", "data.labels", "data.descriptions")


def stored_values(folder: Path) -> Values:
    """A run's config, with paths that lead to its files from here."""
    if not (folder / "run.json").is_file():
        raise UserError(f"{folder} is not the folder of a finished run")
    about = check_format(read_json(folder / "run.json"), folder)
    values = config.flatten(config.from_json(about["config"]))
    for name in _PATHS:
        where_it_was = Path(about.get("directory", ""), values[name])
        if values[name] and where_it_was.exists():
            values[name] = str(where_it_was)
    return values
