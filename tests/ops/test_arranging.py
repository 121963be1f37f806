"""Shapes, joining, indexing, creation and draws."""

import numpy as np
import pytest
from support import assert_agrees, check, leaf

import tinygrad_edu as T

# Each is run under both frameworks: results, gradients and error types must agree.
LINES = """
x.split(2, 1); x.split([1, 2], dim=-1); F.split(c, 1); c.chunk(2, 2); x[:0].chunk(2); x.split(0)
x.split([1, 1], 1); x.chunk(0); s.chunk(1); c.tensor_split(2, 2); x.tensor_split([2, 1], 1)
c.hsplit(2); c.vsplit([1]); c.dsplit(2); x.narrow(1, -2, 2); x.narrow(1, 2, 2); x.select(1, -1)
x.select(0, 2); c.unfold(2, 2, 1); c.unfold(0, 1, 2); x.unfold(1, 4, 1); c.unflatten(2, (-1, 1))
c.unflatten(0, (3,)); c.movedim(0, -1); c.moveaxis((0, 1), (2, 0)); c.movedim((0, 0), (1, 2))
c.swapaxes(0, 2); c.flip(0, 2); F.flip(x, dims=[1]); x.flip(0, 0); x.fliplr(); v.fliplr()
reversed(x); x.roll(1); c.roll((1, -4), (0, 2)); c.roll((1, 2)); x.rot90(); c.rot90(-1, (2, 1))
x.repeat(2, 1, 2); x.repeat(2); s.repeat(3); x.tile(2); x.repeat_interleave(2)
x.repeat_interleave(i, 1); x.repeat_interleave(i); F.repeat_interleave(i); x.repeat_interleave(-1)
x.repeat_interleave(repeats=2, dim=0); x.tril(); c.triu(1); v.tril(); (x > 0).triu(diagonal=-1)
x.clone().tril_(); v.diag(-1); x.diag(1); c.diag(); c.diagonal(1, 0, 2); x.diag_embed(1, 0, 2)
x.diagflat(); F.block_diag(x, v, s); F.tril_indices(3, 4, 1); F.triu_indices(3, 2)
F.ones(7, 2).fill_diagonal_(5, wrap=True); F.ones(2, 2, 2).fill_diagonal_(0); F.stack([x, x], 1)
F.stack([s, s]); F.stack([v, i]); F.hstack([v, s]); F.vstack([x, v]); F.dstack([x, x])
F.column_stack([v, x.T]); F.concat([x, x], axis=1); F.atleast_2d(s, v); F.atleast_3d(v)
F.meshgrid(v, x[:, 0], indexing='xy'); F.meshgrid([v, v]); F.meshgrid(v, i); F.combinations(i)
F.cartesian_prod(v, v); F.broadcast_tensors(v, c); F.broadcast_shapes((2, 1), 3); F.numel(c)
F.broadcast_tensors(x, x.T); x.gather(1, j); F.gather(x, dim=1, index=j[:1]); x.gather(0, j)
x.gather(1, -j); x.gather(1, i); x.gather(1, j.float()); s.gather(0, i[1]); c.index_select(2, i)
v.index_select(0, -i); x.index_select(0, i); x.index_select(1, j); x.T.index_select(0, i[0])
x.take(-j); x.take(i * 9); x.take_along_dim(i[None], 1); x.masked_select(v > 0); x.masked_select(v)
(c > 0).nonzero(); x.nonzero(as_tuple=True); s.nonzero(); s.nonzero(as_tuple=True); i.argwhere()
x.scatter(1, j, c[0, :, :2])
x.scatter(1, j, 2); x.scatter(1, j, value=2); x.scatter(1, -j, 2)
x.scatter(1, j, j); x.scatter(0, j, x); F.zeros(2, 3).scatter_(1, j, x.data); x.scatter_(1, j, 1)
F.ones(2, 3).scatter_(1, j, 3, reduce='add'); F.ones(2, 3).scatter_(1, j, 3, reduce='multiply')
v.scatter_add(0, i, v); v.scatter_reduce(0, i, x[0], 'amax'); v.scatter_reduce(0, i, x[0], 'mean')
v.exp().scatter_reduce(0, i, x[0].exp() * i, 'prod')
v.scatter_reduce(0, i, x[0], 'amin', include_self=False)
i.scatter_reduce(0, i, -i * 3, 'mean'); x.index_add(1, i, c[0], alpha=2); x.index_add(0, i, x)
F.zeros(3, 2).index_add_(0, i, x.T); x.index_copy(1, j[0], c[0, :, :2]); x.index_fill(1, -i, 3)
x.index_fill(1, i, s); v.index_put((i,), v, accumulate=True); x.index_put((x > 0,), s)
x.masked_scatter(v > 0, c); x.masked_scatter(x == x, v); x.put(j, x[:, :2], True)
x.select_scatter(v, 0, 1); c.slice_scatter(c[..., :2], 2, step=2); N.pad(x, (1, -1, 2, 0), value=3)
N.pad(c, (2, 1, 1, 0), 'reflect'); N.pad(c, (4, -1), 'replicate'); N.pad(c, (2, -1), 'circular')
N.pad(c, (3, 0), 'reflect'); N.pad(v, (1, 1), 'reflect'); N.pad(v, (1,)); N.pad(i, (-3, 2))
x.new(2, 0); i.new([1, 2]); x.detach().view(F.int32); i.clone().resize_(2, 1); x.resize_(6)
x.T.clone(memory_format=F.contiguous_format).is_contiguous(); F.ones_like(x.T).is_contiguous()
F.zeros(2, layout=F.strided); F.logspace(-1, 2, 4); F.asarray([1, 2]); F.arange(end=3)
F.asarray(np.ones(2), copy=True); F.normal(x, 2.0); F.normal(x, v.abs()); F.normal(x, -1.0)
F.bernoulli(x.sigmoid()); F.bernoulli(x * 9); F.multinomial(x, 1); F.multinomial(x * 0, 1)
F.multinomial(x.exp(), 4); F.multinomial(c.exp(), 1); F.poisson(x.exp()); F.poisson(-x.exp())
F.unravel_index(j * 2, x.shape); F.flip(x, (0,)).roll(shifts=1, dims=1); x.new_zeros(size=(2,))
x[i[:2] // 2]; x[:, 1:]; x[:, :]; x[()]; x[0, None, :2]; x[None, :]; x[i.int() - 2]
"""


@pytest.mark.parametrize("source", [s.strip() for s in LINES.replace("\n", ";").split(";") if s])
def test_same_as_pytorch(torch, source):
    def program(F):
        leaves = [F.randn(shape, requires_grad=True) for shape in [(2, 3), (3,), (2, 2, 3), ()]]
        names = dict(zip("xvcs", leaves, strict=True), F=F, N=F.nn.functional, np=np)
        y = eval(source, names | dict(i=F.tensor([2, 0, 2]), j=F.tensor([[2, 0], [1, 2]])))
        parts = y if isinstance(y, tuple) else [y]
        tracked = [part for part in parts if F.is_tensor(part) and part.requires_grad]
        if tracked:
            sum((part * F.rand(part.shape)).sum() for part in tracked).backward()
        return y, repr(y), [x.grad for x in leaves]

    assert_agrees(torch, program)


VIEWS = [
    lambda x: x.diagonal(1),
    lambda x: x.T.diagonal(),
    lambda x: x.unfold(0, 2, 2),
    lambda x: x.unfold(1, 1, 2)[1],
    lambda x: x.narrow(1, 1, 2),
    lambda x: x.unflatten(0, (2, 2)).movedim(0, 2),
    lambda x: x.tensor_split(2, 1)[1],
]
WRITES = [
    lambda F, view, w: view.mul_(w),
    lambda F, view, w: view.index_fill_(0, F.tensor([1]), w),
    lambda F, view, w: view.index_add_(0, F.tensor([1, 1]), w.expand(2, *view.shape[1:])),
]


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("view", VIEWS)
def test_a_write_through_a_view_reaches_its_base(torch, view, write):
    def program(F):
        x, w = F.randn(4, 3, requires_grad=True), F.randn((), requires_grad=True)
        base = x * 1
        write(F, view(base), w)
        (base * F.rand(4, 3)).sum().backward()
        return base, x.grad, w.grad

    assert_agrees(torch, program)


def test_overlapping_windows_cannot_be_written():
    with pytest.raises(RuntimeError, match="read-only"):
        T.zeros(4).unfold(0, 2, 1).add_(1)


def test_a_value_that_scatter_overwrites_gets_no_gradient():
    src = leaf([1, 2, 3])
    out = T.zeros(2).scatter(0, T.tensor([1, 0, 1]), src)
    out.sum().backward()
    check(out, [2, 3])
    check(src.grad, [0, 1, 1])


def test_a_bad_index_is_named_and_nothing_is_written():
    x = T.zeros(3)
    with pytest.raises(IndexError, match="index -1 is out of bounds for a dim of size 3"):
        x.index_add_(0, T.tensor([0, -1]), T.ones(2))
    check(x, [0, 0, 0])


def test_resize_keeps_the_first_elements_and_refuses_to_uncover_memory():
    x = T.arange(4.0)
    with pytest.raises(RuntimeError, match="is a view"):
        x[:2].resize_(3)
    check(x.resize_(2, 3), [[0, 1, 2], [3, 0, 0]])


def test_channels_last_is_refused():
    with pytest.raises(NotImplementedError, match="channels_last"):
        T.zeros(1, 2, 3, 4).contiguous(memory_format=T.channels_last)
