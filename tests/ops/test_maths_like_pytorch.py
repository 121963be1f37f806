"""The computing ops against PyTorch: values, gradients, printed form and error types."""

import itertools
from math import inf, nan

import pytest
from support import assert_agrees

# x, v, c and m are random; s is positive-definite; t has ties and zeros; w has NaN and infinities.
LINES = """
x.softmax(1); c.log_softmax(0); x.softmax(dim=-1, dtype=F.float64); x.sum().softmax(0)
x.masked_fill(v > 0, -F.inf).softmax(1); x.masked_fill(v > 0, -F.inf).log_softmax(1).exp()
w.softmax(1); w.log_softmax(1); w.logsumexp(1); (x * 1e3).softmax(0); x[:0].softmax(0)
x.repeat(50, 1).softmax(1); x.repeat(50, 1).log_softmax(1); c.logsumexp((0, 2), True); i.softmax(0)
x[:0].logsumexp(0); i.logsumexp(0); x.softmax(2); x.T.softmax(axis=0); x.var(); x.var(False)
x.std(0, False, True); x.var(1, unbiased=False); c.std((0, 2), correction=2); F.std_mean(x, 0)
F.var_mean(x, dim=1, keepdim=True); (v * 0 + 0.1).std(); v[:1].var(); i.var(); x[:0].std(0)
x.std(axis=0, keepdims=True); w.nansum(0); w.nanmean(1); t.count_nonzero(1); x.aminmax(dim=0)
F.cov(x); F.corrcoef(x); v.cov(); F.cov(x, fweights=F.tensor([1, 2, 3])); i.cov(); x.norm()
x.norm(dim=1, keepdim=True); t.norm(1); t.norm(3, 0); t.norm(0.5); t.norm(F.inf, 1); (x * 0).norm()
(x * 0).norm(3); t.detach().norm(0); x.norm('nuc'); i.norm(); x.dist(v); t.renorm(2, 0, 3)
F.cdist(x, m); F.cdist(x, x); F.cdist(c, m, p=1); F.cdist(x, m.repeat(9, 1)); F.cdist(x, v)
x.cumsum(1); i.cumsum(0); (i > 0).cumsum(1); t.cumprod(1); t.prod(); t.prod(0, True); i.prod(1)
x[:0].prod(); x[:0].cumsum(0); x.sum().cumprod(0); t.cummax(1); w.cummin(1); x.logcumsumexp(1)
x.diff(); c.diff(2, prepend=c); (i > 0).diff(); F.trapezoid(x, v); F.cumulative_trapezoid(x, v)
t.sort(); t.sort(1, True); w.sort(); w.sort(descending=True); t.argsort(0, True); x.sum().sort()
x.topk(2); c.topk(1, 0, False); x.topk(0); x.topk(4); x.topk(1.5); w.topk(2); x.kthvalue(2)
i.msort(); F.randn(4, 500).topk(7); F.randn(500, 4).topk(7, 0, False); x.topk(k=F.tensor(1), dim=0)
t.median(); t.median(1); w.median(); w.median(1); w.nanmedian(1); w.nanmedian(); t.mode(); i.mode(0)
x[:0].median(); x[:0].median(0); x.quantile(0.3); c.quantile(F.tensor([0.1, 0.5]), 2, True)
x.quantile(0.5, interpolation='higher'); x.quantile(50); x.quantile([0.5]); i.quantile(0.5)
w.detach().clamp(-9, 9).quantile(0.4, 1); w.detach().clamp(-9, 9).nanquantile(0.4, 1); i.unique()
i.unique(return_inverse=True, return_counts=True); i[[1, 0, 1]].unique(True, True, True, 0)
i.unique(dim=1); i[:0].unique(); i.unique_consecutive(True, True); w.detach().unique()
i.abs().flatten().bincount(); F.bincount(i[0].abs(), t[0].detach(), 9); i[0].bincount()
v.bincount(); c.detach().histc(4); t.detach().histc(3, 0, 3)
F.histogram(c.detach(), 3, density=True); F.histogram(t.detach(), F.tensor([0.0, 1, 2]))
F.bucketize(t, F.tensor([0, 1, 2]), right=True); F.searchsorted(t.sort().values, t)
F.searchsorted(v.sort().values, 0.1); F.isin(i, i[0]); F.isin(2, i); F.where(t > 0)
F.logical_and(t, i); t.logical_not(); (i > 0).logical_xor_(i > 1); i << 2; 64 >> i.abs(); i // 2
i % 3; 7 % (i * 2 + 1); 7 // (i * 2 + 1); i // 0; i % 0; i.fmod(-2); x % 0.3; x.detach() // 0.3
x.div(v, rounding_mode='trunc'); i.div(-2, rounding_mode='trunc'); x.div(2, rounding_mode='up')
x.round(decimals=2); (i / 2).round(); i.floor(); x.frac(); x.clone().floor_()
i.clone().remainder_(2); x.lerp(v, 0.7); x.lerp(v, x); x.clone().addcmul_(x, v, value=2)
x.clone().addcdiv_(x, v, value=-1); w.nan_to_num(1, 2); w.fmax(w.flip(1)); t.fmin(t[0])
t.detach().heaviside(F.tensor(0.5)); t.xlogy(t); F.xlogy(2, t); t.atan2(t); x.hypot(v)
x.logaddexp(v); x.copysign(-1); t.sinc(); x.deg2rad(); t.clamp_min(1); t.clamp_max(t[0])
t.logit(0.1); x.logit(); x.multiply(v); x.greater(0); x.arctan(); F.einsum('ij,kj->ik', x, m)
F.einsum('ii', m); F.einsum('ij->j', x); F.einsum('ji', x); F.einsum('...j,j', c, v)
F.einsum('bij,jk,bik->b', c, m, c); F.einsum('i,j->ij', [v, v]); F.einsum('ij,ij->ij', x, x[:1])
F.einsum(x, [0, 1], v, [1]); F.einsum('ij,jk', x, x); F.einsum('i', x); F.einsum('ij->k', x)
F.einsum('ij,jk', x); F.einsum('ij->ii', x); F.einsum('i1', x); F.einsum('ii', x)
F.einsum('ij,kj', x[:, :0], m[:, :0]); F.einsum('ij,kj', x, m.double()); F.tensordot(c, x)
F.tensordot(x, m, ([1], [0])); F.tensordot(x, x, 1); v.outer(v); x.outer(v); x.inner(m); x.kron(v)
F.cross(x, x * x, dim=1); m.trace(); v.addmm(x, m, beta=2, alpha=3); v.addmv(m, v)
F.baddbmm(v[:2], c, c.mT, beta=0); c.addmm(x, m); m.matrix_power(3); s.matrix_power(-2); m.det()
s.logdet(); s.inverse(); L.solve(s, v); L.solve(s, c.mT); L.solve(s, x, left=False); L.inv(x)
L.solve(s, x); L.cholesky(s); L.solve_triangular(s, m, upper=True); L.svdvals(x); L.eigvalsh(s)
L.qr(x); L.qr(x.T); L.pinv(x); L.matrix_rank(m[[0, 0, 1]]); s.det() * 0; L.lstsq(x.T, v).solution
L.norm(x); L.norm(x, 1); L.norm(x, 2); L.norm(c, dim=1); L.norm(c, 2); L.norm(x, -F.inf)
L.vector_norm(c, 3, (0, 1)); L.vector_norm(x, axis=1); L.matrix_norm(c); L.det(A=m); L.inv(i[:, :2])
S.expit(x); S.entr(t); S.ndtri(x.sigmoid()); S.xlog1py(t, t); S.multigammaln(t + 2, 2)
F.pca_lowrank(F.randn(9, 4), 2)[1]; F.svd_lowrank(x, 1)[1]; F.pca_lowrank(x, 9); F.gradient(x)
F.gradient(x, spacing=2, dim=1); F.gradient(v, spacing=[F.tensor([0.0, 1, 4])]); F.gradient(v[:1])
"""


def inputs(F):
    found = {"x": F.randn(2, 3), "v": F.randn(3), "c": F.randn(2, 2, 3), "m": F.randn(3, 3)}
    found["s"] = F.tensor([[4.0, 1, 0.5], [1, 3, -1], [0.5, -1, 2]])
    found["t"] = F.tensor([[2.0, 0, 2, 1], [0, 3, 0, 3]])
    found["w"] = F.tensor([[1, F.nan, -2, 3], [F.inf, 0.5, -F.inf, 2], [-F.inf, 1, 2, 4]])
    return {name: x.requires_grad_() for name, x in found.items()}


@pytest.mark.filterwarnings("ignore:.*too few for a correction")
@pytest.mark.parametrize("source", [s.strip() for s in LINES.replace("\n", ";").split(";") if s])
def test_same_as_pytorch(torch, source):
    def program(F):
        leaves, i = inputs(F), F.tensor([[3, -3, 0, 3], [1, 5, -2, 1]])
        y = eval(source, dict(F=F, L=F.linalg, S=F.special, i=i, **leaves))
        first = y[0] if isinstance(y, tuple) else y
        if first.requires_grad:
            (first * F.rand(first.shape)).sum().backward()
        return y, repr(y), [leaf.grad for leaf in leaves.values()]

    assert_agrees(torch, program)


UNARY = """
acos acosh asin asinh atan atanh ceil cosh digamma erf erfc erfinv exp2 expm1 floor lgamma log10
log1p log2 logit nan_to_num rad2deg reciprocal round rsqrt signbit sinh tan trunc isposinf isneginf
"""
BINARY = "atan2 copysign fmax fmin fmod floor_divide hypot logaddexp logical_or remainder xlogy"
AWKWARD = [-inf, -7.3, -2, -1, -0.5, -0.0, 0, 1e-9, 0.25, 1, 1.5, 2, 4.2, 30, inf, nan]


@pytest.mark.parametrize("name", UNARY.split())
def test_awkward_values(torch, name):
    def program(F):
        inputs = [F.tensor(AWKWARD, dtype=dtype) for dtype in (F.float32, F.float64)]
        inputs += [F.arange(3), F.tensor(0.5), F.tensor(0.5).half(), F.zeros(0, 2)]
        return [getattr(F, name)(x) for x in inputs]

    assert_agrees(torch, program)


@pytest.mark.parametrize("name", BINARY.split())
def test_awkward_pairs(torch, name):
    pairs = list(itertools.product(AWKWARD, AWKWARD))
    assert_agrees(torch, lambda F: getattr(F, name)(*F.tensor(pairs, dtype=F.float64).T))
