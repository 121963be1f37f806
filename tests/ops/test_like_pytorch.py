import copy
import pickle

import numpy as np
import pytest
from support import assert_agrees, check

import tinygrad_edu as T
from tinygrad_edu import nn

# Each line is run under both frameworks: results, gradients and error types must agree.
LINES = """
x + 1; 1 - x; 2 / x; x ** 2; 2 ** x; x.abs() ** x; -x; x.add(v, alpha=2); F.sub(x, 1, alpha=3)
F.add(1, 2); x.sum(); x.sum(0); x.sum((0, 1), keepdim=True); x.sum(axis=1, keepdims=True)
x.sum(()); x.sum(dtype=F.float64); x.mean(); x.mean(-1); F.mean(input=c, dim=(0, 2)); x.max()
x.max(0); x.min(1, True); x.amax(0); F.max(x, v); x.argmax(); x.argmin(1, keepdim=True)
(x > 0).any(0); (x > 0).all(); (x > 0).sum(1); x.sum().max(0); x @ v; v @ v; x @ x.T; v @ x.T
c @ x.T; c @ v; c @ c.mT; v @ c.mT; x.mm(x.t()); c.bmm(c.mT); v.dot(v); N.linear(x, x)
N.linear(v, x, v[:2]); N.linear(v, x); N.linear(c, x, v[:2]); N.linear(c, x); x.T; x.t(); c.mT
c.transpose(0, -1); c.permute(2, 0, 1); x.reshape(-1); x.T.reshape(6); c.flatten(1)
x[:1].squeeze(); x[:1].squeeze(0); x.unsqueeze(-1); v.expand(2, -1); x.view_as(x); x.T.contiguous()
x[0]; x[:]; x[0, :]; x[:, 0]; x[0, 1:]; x[None]; x[...]; x[..., 0]; x[:, None]; x[[0, 0]]; x[x > 0]
x[F.tensor(0)]; c[0, :, [1, 2]]; c[[0, 1], :, [1, 2]]; c[..., v > 0]; x[[]]; x[True]
x[np.array([1, 0])]; x[range(2), [2, 0]]; x[np.int64(1)]; x[:, ::2]; x[F.tensor(0):F.tensor(1)]
x[[True, False]]; list(x); F.cat([x, x], 1); F.cat([F.tensor([]), x]); F.cat((x, x.double()))
F.stack([v, v], -1); x.unbind(1); F.where(x > 0, x, 0); F.where(x > 0, 1.0, 0.0); x.where(v > 0, v)
x.masked_fill(v > 0, 2); x.clamp(0, 1); x.clone(); x.double(); x.long(); x.to('cpu')
x.to(v.double()); x.type(F.LongTensor); x.type(); x.device; x.clone().zero_(); x.clone().fill_(1)
x.clone().copy_(v); x.clone().relu_(); x.clone().unsqueeze_(0); x.shape; x.size(-1); x.shape[1:]
x.numel(); x.dim(); len(x); x.dtype; x.is_leaf; x == None; 5 in x; F.tanh(input=x)
x.detach() * np.ones(3) + np.ones(3); np.exp(x.detach()); f'{x.sum():.3f}'; int(x[0, 0])
F.tensor([1, 2.0]); F.tensor([]); F.tensor(True); F.tensor(range(3)); F.tensor([np.float64(1)])
F.tensor([np.int32(1), 2]); F.tensor([np.ones(2)] * 2); F.tensor([F.tensor(1.0), F.tensor(2.0)])
F.tensor([1.5], dtype=F.long); F.tensor(x.detach()); F.as_tensor(np.ones(2), dtype=F.float32)
F.Tensor(); F.Tensor((2, 3)); F.Tensor(2, 3).shape; F.Tensor(x.shape).shape
F.FloatTensor(np.ones(2)); F.LongTensor([1.5]); F.zeros(2, 3); F.ones((2,), dtype=int)
F.zeros(size=(1,)); F.full((2,), 1); F.eye(2, 3); F.zeros_like(x); F.full_like(x, 2); x.new_ones(2)
F.arange(5); F.arange(1, 2, 0.1); F.arange(5, 0, -2); F.linspace(0, 1, 7); F.linspace(-1, 1, 1)
F.linspace(0, 9, 4, dtype=F.long); isinstance(x, F.FloatTensor); F.Tensor(2.0)
F.tensor([[1], [1, 2]]); F.tensor('a'); F.tensor(['a']); F.tensor(None); F.tensor([v, v])
F.tensor([300], dtype=F.uint8); F.tensor(np.array(['a'])); F.zeros(-1); F.zeros(2.0)
F.arange(0, 1, 0); x.item(); bool(x); float(x); len(x.sum()); list(x.sum()); x.numpy(); f'{x:.2f}'
x + [1]; x + None; x[5]; x[0, 0, 0]; x[::-1]; x[1.0]; x[v]; x[v > 0]; x[[5]]; x['a']; x.sum(5)
x.sum((0, 0)); x.size(2); x.view(7); x.view(-1, -1); x.T.view(-1); x.long().mean(); x[:0].max()
x[:0].max(0); x.permute(0, 0); F.cat([]); F.cat([x, v]); F.cat([x.sum()]); F.cat([x, x], 5)
F.stack([x, v]); F.cat(x, x); x.expand(3, 3); x @ x; x @ x.T.double(); x @ x.sum()
c @ c.mT[:1].expand(3, 3, 2); c.t(); v.mT; x.mm(v); x.flatten(1, 0); x.long().add_(1.5)
v.detach().add_(x); x.long().div_(2); x.long() ** -1; (x > 0) - (x > 0); -(x > 0); F.where(x, x, x)
F.relu([1.0]); F.sum(np.ones(2)); x.to('cuda'); F.device('gpu'); x.clone().copy_(c)
x.clone().__setitem__(0, F.ones(2)); x.add_(1); x.sum(out=1); F.zeros(2, colour=1); x.clamp()
type(x.sum().grad_fn).__name__; [type(f).__name__ for f, _ in (x * x.exp()).grad_fn.next_functions]
x.pow(2).grad_fn._saved_self; x.exp().grad_fn._saved_result; F.exp(v.detach(), out=F.empty(3)); x.H
(y := x.clone(), y.__setitem__(x > 0, 0)); F.exp(v, out=F.empty(3))
"""


@pytest.mark.parametrize("source", [s.strip() for s in LINES.replace("\n", ";").split(";") if s])
def test_same_as_pytorch(torch, source):
    def program(F):
        x, v, c = leaves = [F.randn(s, requires_grad=True) for s in [(2, 3), (3,), (2, 2, 3)]]
        y = eval(source, dict(F=F, N=F.nn.functional, np=np, x=x, v=v, c=c))
        first = y[0] if isinstance(y, (list, tuple)) else y
        if F.is_tensor(first) and first.requires_grad:
            (first * F.rand(first.shape)).sum().backward()
        return y, repr(y), [leaf.grad for leaf in leaves]

    assert_agrees(torch, program)


def test_tensors_survive_pickle_and_copy():
    x = nn.Parameter(T.tensor([1.0, 2.0], dtype=T.float64))
    x.note = ["kept"]
    for twin in pickle.loads(pickle.dumps(x)), copy.deepcopy(x):
        assert (type(twin), twin.dtype, twin.note) == (nn.Parameter, T.float64, ["kept"])
        (twin * twin).sum().backward()
        twin.data.zero_()
        check(twin.grad, [2, 4])
    assert x.grad is None
    check(x, [1, 2])
