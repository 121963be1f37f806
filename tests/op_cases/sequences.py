from hypothesis import strategies as st

from tinygrad_edu.ops import lstm

from .strategies import case, sides, values


@case("lstm_gates", "lstm_memory", "lstm_output")
def _(draw, name):
    batch, width = draw(sides), draw(st.integers(1, 2))
    gates, c = values(draw, (batch, 4 * width)), values(draw, (batch, width))
    return getattr(lstm, name), [gates] if name == "lstm_gates" else [gates, c]
