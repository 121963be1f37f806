from hypothesis import strategies as st

from tinygrad_edu.ops.cells import lstm_gates
from tinygrad_edu.ops.recurrence import (
    _layer_schedule,
    _pack,
    _step_schedule,
    _unpack,
    one_step,
    through_time,
)

from .strategies import case, values

kinds, widths = st.sampled_from(["RNN_TANH", "LSTM", "GRU"]), st.integers(1, 2)


@case("lstm_gates")
def _(draw, name):
    return lstm_gates, [values(draw, (draw(widths), 4 * draw(widths)))]


@case("one_step", "through_time", "pack", "unpack")
def _(draw, name):
    # The layers avoid these ops while they are observed, so the case calls them itself.
    kind, width = draw(kinds), draw(widths)
    if name == "through_time":
        counts = draw(st.sampled_from([(1,), (1, 1, 1), (2, 1)]))
        op, plan = through_time, _layer_schedule(kind, counts, width, draw(st.booleans()))
    else:
        op, plan = one_step, _step_schedule(kind, draw(widths), width)

    places, first = plan.inputs, plan.results[0]

    def function(*inputs):
        out = op(_pack(places, *inputs), plan)
        return _unpack(out, first) if name == "unpack" else out

    return function, [values(draw, shape) for _, shape in plan.inputs]
