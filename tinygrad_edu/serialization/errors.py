"""What goes wrong with checkpoints."""

import pickle

STATE_DICT_WAY = """Keep a model's weights rather than the model:
    torch.save(model.state_dict(), path)
    model = MyModel(...)
    model.load_state_dict(torch.load(path))"""


class CheckpointError(pickle.UnpicklingError, RuntimeError):
    """The file cannot be loaded. It has both of the types that PyTorch raises for that."""


class Refused(CheckpointError):
    """The file may be sound, but it holds something that we do not load."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise CheckpointError(otherwise)
