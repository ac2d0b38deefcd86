"""Your own Flax module in gsjax's trainer."""

import flax.linen as nn

from gsjax import config
from gsjax.data.named import load_named
from gsjax.training.run import run


class Gated(nn.Module):
    """A module takes (x, train, mask), and returns features and logits."""

    @nn.compact
    def __call__(self, x, train, mask):
        x = x.reshape(len(x), -1)
        features = nn.Dense(32)(nn.glu(nn.Dense(256)(x)))
        return features, nn.Dense(10)(nn.Dropout(0.1)(features, deterministic=not train))


settings = config.resolve(config.read_config("configs/digits.py:mantcnn"))
error = run(load_named("digits"), settings, "runs/own_module", model=Gated())["test_error"]
print(f"Test error: {error:.1f}%")
