"""The classes of the named tuples that hold values and their indices."""

from .ops.results import _result_class

cummax, cummin, kthvalue, max, median, min, mode, sort, topk = (
    _result_class(name, ("values", "indices"))
    for name in ("cummax", "cummin", "kthvalue", "max", "median", "min", "mode", "sort", "topk")
)
