"""Stops hosts that would train together on different data or configs."""

from gsjax import config
from gsjax.errors import UserError
from gsjax.processes import from_each_process
from gsjax.training.identity import Identity

_MAY_DIFFER = ("data.path", "data.labels", "data.descriptions", "graph.path", "train.init_from")


def check_hosts_agree(run: Identity) -> None:
    """Names the first difference from process 0. Every process must call this."""
    values = config.flatten(run.settings)
    own = {name: value for name, value in values.items() if name not in _MAY_DIFFER}
    own |= {"the data": run.fingerprint[:12], "your own module, method or graph": run.parts[:12]}
    first, *others = from_each_process(own)
    for process, theirs in enumerate(others, 1):
        for name in first | theirs:
            if first.get(name) != theirs.get(name):
                raise UserError(
                    f"the hosts differ in {name}: process 0 has {first.get(name)!r}, and process "
                    f"{process} has {theirs.get(name)!r}"
                )
