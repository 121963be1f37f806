import copy
import math

import pytest
from support import assert_agrees, check, leaf

import tinygrad_edu as T
from tinygrad_edu import distributions as D

# `a` and `b` are positive, of shapes (2, 3) and (3,). `p` holds probabilities.
SOURCES = """
Normal(a, b); Normal(1, 2); LogNormal(-a, b); HalfNormal(a); Laplace(a, b); Gumbel(a, b)
Cauchy(a, b); StudentT(a + 2, b, 2); Uniform(-a, b + 9); Exponential(a); Gamma(a, b); Chi2(a)
Beta(a, b); Beta(0.5, 3); Dirichlet(a); Poisson(a * 9); Bernoulli(p); Bernoulli(0.25)
Bernoulli(logits=a - b); Geometric(p); Binomial(5, p); Binomial(60, logits=a - b); Categorical(a)
Categorical(logits=b); OneHotCategorical(logits=a); OneHotCategoricalStraightThrough(a)
Multinomial(7, a); Multinomial(1, logits=b); Independent(Normal(a, b), 1)
MultivariateNormal(a, a.T @ a + b.diag()); MultivariateNormal(b, scale_tril=a.diag_embed())
MultivariateNormal(b, precision_matrix=a.T @ a + b.diag())
MixtureSameFamily(Categorical(a), Normal(a, b))
MixtureSameFamily(Categorical(a[:, 0]), Independent(Normal(a, b), 1))
TransformedDistribution(Normal(p, p), [TanhTransform(cache_size=1), AffineTransform(b, -2)])
TransformedDistribution(Independent(Normal(a, b), 1), SigmoidTransform())
"""
SOURCES = [s.strip() for s in SOURCES.replace("\n", ";").split(";") if s]
BY_REJECTION = ("Gamma", "Chi2", "Beta", "Dirichlet", "StudentT")
WITH_GAMMAS = (*BY_REJECTION, "Multinomial")


def build(F, source, dtype="float64"):
    a, b = leaves = [
        (2 * F.rand(shape, dtype=getattr(F, dtype)) + 0.3).requires_grad_() for shape in [(2, 3), 3]
    ]
    return eval(source, {**vars(F.distributions), "a": a, "b": b, "p": a / 2.5}), leaves


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("source", SOURCES)
def test_samples_match_pytorch(torch, source, dtype):
    def program(F):
        d, _ = build(F, source, dtype)
        facts = d.batch_shape, d.event_shape, d.has_rsample, d.has_enumerate_support
        samples = d.sample(), d.sample((4, 2)), d.expand((2, *d.batch_shape)).sample()
        return facts, samples, F.rand(1)

    assert_agrees(torch, program)


QUESTIONS = "d.log_prob(x) d.log_prob(x[0]) d.entropy() d.mean d.variance d.stddev d.mode"
QUESTIONS += " d.cdf(x) d.icdf(x*0+0.3) d.rsample((2,)) d.enumerate_support() kl(d,other)"


@pytest.mark.parametrize("source", SOURCES)
def test_formulas_and_their_gradients_match_pytorch(torch, source):
    def program(F, question):
        (d, leaves), (other, _) = build(F, source), build(F, source)
        names = dict(d=d, other=other, x=d.sample((2,)), kl=F.distributions.kl_divergence)
        y = eval(question, names)
        if not y.requires_grad:
            return y
        results = [y, *F.autograd.grad(y.sum(), leaves, materialize_grads=True)]
        # In these, PyTorch's trigamma or its float32 constants are good to only a few more digits.
        rough = question in ("d.entropy()", "kl(d,other)") and source.startswith(WITH_GAMMAS)
        return [x.float() for x in results] if rough else results

    for question in QUESTIONS.split():
        if "rsample" in question and source.startswith(BY_REJECTION):
            continue  # PyTorch approximates these gradients. Ours are tested below.
        try:
            program(torch, question)
        except (NotImplementedError, RuntimeError):
            continue
        assert_agrees(torch, lambda F, question=question: program(F, question))


@pytest.mark.parametrize(
    "source",
    """
    Normal(0, -1); Normal([0], 1); Normal(0, 1).log_prob(0.5); Normal(a, b).log_prob(a.T)
    Categorical(a, b); Categorical(); Categorical(a - 9 * a[0, 0] * b.diag()[0]); Bernoulli(a + 1)
    Categorical(logits=a * float('nan')); Categorical(b).log_prob(b); Categorical(b).sample(3)
    Categorical(b).log_prob(b.long() + 3); Uniform(1, 0); Uniform(0, 1).log_prob(a + 1); Beta(0, 1)
    Uniform(0, 1, validate_args=False).log_prob(a); Bernoulli(p).rsample(); Geometric(0.0)
    MultivariateNormal(b, -b.diag()); Independent(Normal(b, 1), 2); Multinomial(2.5, b)
    kl_divergence(Normal(0, 1), Bernoulli(p)); kl_divergence(Laplace(a, b), Normal(b, a))
    kl_divergence(Categorical(b * (b < b.max())), Categorical(b)); Bernoulli(1.0).entropy()
    kl_divergence(Categorical(b), Categorical(b * (b < b.max())))
    Categorical(logits=a.masked_fill(b == b.max(), -float('inf'))).entropy()
    repr([Normal(0, 1), Normal(a, b), Categorical(a), Bernoulli(0.3), Uniform(0, 2), Beta(a, b)])
    repr([Independent(Gamma(a, 1), 1), Multinomial(1, b), MultivariateNormal(b, b.diag())])
    repr([Normal(0, 1).support, Categorical(b).support, Dirichlet(b).arg_constraints])
    repr([Categorical(a).log_prob(b[0].long()), Normal(a, b).log_prob(a), Normal(a, b).rsample()])
    categorical.Categorical(b).mode; multinomial.Multinomial(9, b).mean; normal.Normal(a, b).loc
    """.strip()
    .replace("\n   ", ";")
    .split("; "),
)
def test_edges_and_errors_match_pytorch(torch, source):
    assert_agrees(torch, lambda F: build(F, source)[0])


@pytest.mark.parametrize("shape", [0.05, 0.7, 4, 300, 5000])
def test_the_mean_of_gamma_samples_grows_as_fast_as_the_concentration(shape):
    T.manual_seed(0)
    concentration = leaf(shape)
    D.Gamma(concentration, 1).rsample((8000,)).mean().backward()
    check(concentration.grad, 1, rtol=0.1 if shape < 1 else 0.01)


def test_gamma_gradients_are_close_to_pytorchs(torch):
    def gradient(F):
        F.manual_seed(0)
        concentration = F.logspace(-1, 4, 40, requires_grad=True)
        F.distributions.Gamma(concentration, 2).rsample().sum().backward()
        return concentration.grad

    check(gradient(T), gradient(torch).numpy(), rtol=2e-3)


def test_beta_samples_have_the_gradient_of_the_mean():
    T.manual_seed(0)
    both = leaf([2, 3])
    D.Beta(*both).rsample((5000,)).mean().backward()
    check(both.grad, [3 / 25, -2 / 25], rtol=0.03)


def test_multinomial_entropy_counts_each_outcome_once():
    check(D.Multinomial(2, T.ones(2)).entropy(), 1.5 * math.log(2))


def test_sampling_first_does_not_cut_the_probabilities_from_the_graph():
    logits = leaf([0, 0])
    d = D.Categorical(logits=logits)
    with T.no_grad():
        d.probs.sum()
    d.probs[0].backward()
    check(logits.grad, [0.25, -0.25])


def test_a_distribution_of_ones_own():
    class Ramp(D.Distribution):
        support = D.constraints.unit_interval

        def log_prob(self, value):
            self._validate_sample(value)
            return (2 * value).log()

    D.register_kl(Ramp, D.Uniform)(lambda p, q: T.tensor(math.log(2) - 0.5))
    check(D.kl_divergence(copy.deepcopy(Ramp()), D.Uniform(0, 1)), 0.193147)
    with pytest.raises(ValueError, match="Ramp: the value must be from 0 to 1"):
        Ramp().log_prob(T.tensor(2.0))
