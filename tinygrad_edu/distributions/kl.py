"""The Kullback-Leibler divergence, for the pairs of distributions where it has a formula."""

import itertools
import math
from collections.abc import Callable
from typing import Any

from ..core.tensor import Tensor
from .bernoulli import Bernoulli
from .beta import Beta
from .binomial import Binomial
from .categorical import Categorical
from .cauchy import Cauchy
from .dirichlet import Dirichlet
from .distribution import Distribution
from .exponential import Exponential
from .gamma import Gamma
from .geometric import Geometric
from .gumbel import EULER, Gumbel
from .half_normal import HalfNormal
from .independent import Independent
from .laplace import Laplace
from .multivariate_normal import MultivariateNormal
from .normal import Normal
from .one_hot_categorical import OneHotCategorical
from .poisson import Poisson
from .transformed_distribution import TransformedDistribution
from .trials import Trials
from .uniform import Uniform
from .utils import softplus, sum_last

Formula = Callable[[Any, Any], Tensor]

_FORMULAS: dict[tuple[type, type], Formula] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[Formula], Formula]:
    """Decorates the formula for a pair of types."""

    def register(formula: Formula) -> Formula:
        _FORMULAS[type_p, type_q] = formula
        return formula

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The average of `p.log_prob(x) - q.log_prob(x)` over samples of `p`."""
    for pair in itertools.product(type(p).__mro__, type(q).__mro__):
        if pair in _FORMULAS:
            return _FORMULAS[pair](p, q)
    raise NotImplementedError(
        f"kl_divergence: there is no formula for {type(p).__name__} and {type(q).__name__}. "
        "Estimate it as (p.log_prob(x) - q.log_prob(x)).mean(0) over samples x of p, or add one "
        "with register_kl."
    )


def _term(p: Tensor, q: Tensor, log_ratio: Tensor) -> Tensor:
    """One outcome's part: nothing if `p` rules it out, and otherwise infinite if `q` does."""
    return (p * log_ratio.masked_fill(p == 0, 0)).masked_fill((q == 0) & (p != 0), math.inf)


def _require_same(what: str, same: bool) -> None:
    if not same:
        raise NotImplementedError(f"kl_divergence: {what} must be the same for both.")


@register_kl(Normal, Normal)
def _(p: Normal, q: Normal) -> Tensor:
    ratio, gap = (p.scale / q.scale) ** 2, (p.loc - q.loc) / q.scale
    return 0.5 * (ratio + gap**2 - 1 - ratio.log())


@register_kl(MultivariateNormal, MultivariateNormal)
def _(p: MultivariateNormal, q: MultivariateNormal) -> Tensor:
    if p.event_shape != q.event_shape:
        raise ValueError("kl_divergence: the two distributions have vectors of different lengths.")
    spread = ((q._whitening() @ p._factor) ** 2).sum((-2, -1))
    return q._log_area() + 0.5 * (spread + q._squared_distance(p.loc)) - p.entropy()


@register_kl(Categorical, Categorical)
def _(p: Categorical, q: Categorical) -> Tensor:
    return _term(p.probs, q.probs, p.logits - q.logits).sum(-1)


@register_kl(OneHotCategorical, OneHotCategorical)
def _(p: OneHotCategorical, q: OneHotCategorical) -> Tensor:
    return kl_divergence(p._categorical, q._categorical)


@register_kl(Bernoulli, Bernoulli)
def _(p: Bernoulli, q: Bernoulli) -> Tensor:
    return _one_trial(p, q)


def _one_trial(p: Trials, q: Trials) -> Tensor:
    yes = _term(p.probs, q.probs, softplus(-q.logits) - softplus(-p.logits))
    return yes + _term(1 - p.probs, 1 - q.probs, softplus(q.logits) - softplus(p.logits))


@register_kl(Binomial, Binomial)
def _(p: Binomial, q: Binomial) -> Tensor:
    _require_same("total_count", bool((p.total_count == q.total_count).all()))
    return p.total_count * _one_trial(p, q)


@register_kl(Geometric, Geometric)
def _(p: Geometric, q: Geometric) -> Tensor:
    return _one_trial(p, q) / p.probs


@register_kl(Poisson, Poisson)
def _(p: Poisson, q: Poisson) -> Tensor:
    return p.rate.xlogy(p.rate / q.rate) - p.rate + q.rate


@register_kl(Uniform, Uniform)
def _(p: Uniform, q: Uniform) -> Tensor:
    return (q.entropy() - p.entropy()).masked_fill((q.low > p.low) | (q.high < p.high), math.inf)


@register_kl(Exponential, Exponential)
def _(p: Exponential, q: Exponential) -> Tensor:
    ratio = q.rate / p.rate
    return ratio - ratio.log() - 1


@register_kl(Laplace, Laplace)
def _(p: Laplace, q: Laplace) -> Tensor:
    ratio, gap = p.scale / q.scale, (p.loc - q.loc).abs()
    return gap / q.scale + ratio * (-gap / p.scale).exp() - ratio.log() - 1


@register_kl(Gumbel, Gumbel)
def _(p: Gumbel, q: Gumbel) -> Tensor:
    ratio, gap = p.scale / q.scale, (p.loc - q.loc) / q.scale
    return gap + EULER * (ratio - 1) + ((ratio + 1).lgamma() - gap).exp() - ratio.log() - 1


@register_kl(Cauchy, Cauchy)
def _(p: Cauchy, q: Cauchy) -> Tensor:
    return (((p.scale + q.scale) ** 2 + (p.loc - q.loc) ** 2) / (4 * p.scale * q.scale)).log()


@register_kl(Gamma, Gamma)
def _(p: Gamma, q: Gamma) -> Tensor:
    a, b, ratio = p.concentration, q.concentration, q.rate / p.rate
    return (a - b) * a.digamma() - a.lgamma() + b.lgamma() - b * ratio.log() + a * (ratio - 1)


@register_kl(Dirichlet, Dirichlet)
def _(p: Dirichlet, q: Dirichlet) -> Tensor:
    gap = p.concentration - q.concentration
    return q._log_area() - p._log_area() + (gap * p._mean_log()).sum(-1)


@register_kl(Beta, Beta)
def _(p: Beta, q: Beta) -> Tensor:
    return kl_divergence(p._dirichlet, q._dirichlet)


@register_kl(Independent, Independent)
def _(p: Independent, q: Independent) -> Tensor:
    count = p.reinterpreted_batch_ndims
    _require_same("reinterpreted_batch_ndims", count == q.reinterpreted_batch_ndims)
    return sum_last(kl_divergence(p.base_dist, q.base_dist), count)


@register_kl(TransformedDistribution, TransformedDistribution)
def _(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    same = all(a._same_as(b) for a, b in zip(p.transforms, q.transforms, strict=False))
    _require_same("transforms", same and len(p.transforms) == len(q.transforms))
    inner = kl_divergence(p.base_dist, q.base_dist)
    return sum_last(inner, len(p.event_shape) - len(p.base_dist.event_shape))


@register_kl(HalfNormal, HalfNormal)
def _(p: HalfNormal, q: HalfNormal) -> Tensor:
    return kl_divergence(p.base_dist, q.base_dist)


def _against_normal(p: Distribution, q: Normal) -> Tensor:
    """A normal log density is a quadratic, so its average needs only a mean and a variance."""
    return p.variance / (2 * q.variance) - q.log_prob(p.mean) - p.entropy()


for _kind in Beta, Exponential, Gamma, Gumbel, Laplace, Uniform:
    register_kl(_kind, Normal)(_against_normal)
