import pytest

from tinygrad_edu.compiler.native import machine

# Each with the feature that this processor needs in order to run its code.
TARGETS = {
    "avx2": ("+avx2", machine.Target("x86-64-v3", "", 32, 16)),
    "sse2": ("+sse2", machine.Target("x86-64", "", 16, 16)),
}


@pytest.fixture(params=["host", *TARGETS])
def target(request, monkeypatch):
    """Compile for this processor, and for older ones with narrower vectors."""
    if request.param != "host":
        feature, chosen = TARGETS[request.param]
        if feature not in machine.host().features.split(","):
            pytest.skip(f"this processor lacks {request.param}")
        monkeypatch.setattr(machine, "host", lambda: chosen)
