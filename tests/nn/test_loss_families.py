import math

import numpy as np
import pytest
from support import assert_agrees, check, const, leaf

import tinygrad_edu as T
from tinygrad_edu import nn
from tinygrad_edu.nn import functional as F

# `R` stands for each reduction. a, b, c are (4, 3); `image` is (4, 3, 2, 2); y holds 4 labels.
MODULES = """
CrossEntropyLoss(R)(a, y); CrossEntropyLoss(w, R)(a, y)
CrossEntropyLoss(w, ignore_index=1, R)(a, y); CrossEntropyLoss(label_smoothing=0.2, R)(a, y)
CrossEntropyLoss(R)(a, b.softmax(1))
CrossEntropyLoss(w, ignore_index=1, label_smoothing=0.2, R)(a, y); CrossEntropyLoss(R)(a, y.byte())
CrossEntropyLoss(w, label_smoothing=0.2, R)(a, y.where(y != 1, -100))
CrossEntropyLoss(w, label_smoothing=0.2, R)(image, image.softmax(1))
CrossEntropyLoss(R)(a[0], y[0]); CrossEntropyLoss(w, label_smoothing=0.2, R)(a[0], y[1])
CrossEntropyLoss(w, R)(a[0], b[0].softmax(0)); CrossEntropyLoss(R)(image, pixels)
CrossEntropyLoss(w, ignore_index=0, label_smoothing=0.1, R)(image, pixels)
CrossEntropyLoss(R)(image[..., 0], pixels[..., 0]); CrossEntropyLoss(R)(a[:0], y[:0])
CrossEntropyLoss(R)(a, y * 0 - 100); CrossEntropyLoss(R)(a.masked_fill(hot == 0, -inf), y)
NLLLoss(R)(a, y); NLLLoss(w, ignore_index=2, R)(image, pixels); L1Loss(R)(a, b); L1Loss(R)(a, a)
SmoothL1Loss(R)(a, b); SmoothL1Loss(beta=0.3, R)(a, b); SmoothL1Loss(beta=0, R)(a, b)
HuberLoss(R)(a, b); HuberLoss(delta=2, R)(a, b); PoissonNLLLoss(R)(a, b.abs())
PoissonNLLLoss(False, True, R)(a.abs(), 3 * b.abs()); GaussianNLLLoss(R)(a, b, c.abs())
GaussianNLLLoss(full=True, eps=0.5, R)(a, b, c[:, 0].abs()); GaussianNLLLoss(R)(a, b, 2.0)
CosineEmbeddingLoss(R)(a, b, sign[:, 0]); CosineEmbeddingLoss(-0.5, R)(a[0], b[0], -y[1])
CosineEmbeddingLoss(R)(a, b, y[1:2]); MarginRankingLoss(0.5, R)(a, b, sign)
MarginRankingLoss(R)(a, a * 1, sign); MarginRankingLoss(R)(a[0], b[0], y[1:2])
HingeEmbeddingLoss(R)(a, sign); TripletMarginLoss(R)(a, b, c); TripletMarginLoss(R)(a, a, c)
TripletMarginLoss(2, 1, swap=True, R)(a, b, c); TripletMarginWithDistanceLoss(R)(a, b, c)
TripletMarginWithDistanceLoss(distance_function=CosineSimilarity(), R)(a, b, c)
SoftMarginLoss(R)(a, sign); MultiMarginLoss(R)(a, y); MultiMarginLoss(2, 0.5, w, R)(a, y)
MultiMarginLoss(R)(a[0], y[0]); MultiLabelSoftMarginLoss(w, R)(a, hot.float())
MultiLabelMarginLoss(R)(a, F.tensor([[0, -1, 2], [2, 1, -1], [-1, 0, 0], [1, 1, 0]]))
KLDivLoss(R)(a, hot.float()); KLDivLoss(log_target=True, R)(a, b); KLDivLoss(R)(a, b.softmax(1))
"""
SINGLE = """
N.l1_loss(a, b, reduction='elementwise_mean'); N.cosine_similarity(a, hot)
N.pdist(a); F.pdist(a, 1); N.pdist(w); F.cosine_similarity(a[0], b[0], dim=0)
KLDivLoss(reduction='batchmean')(a, b.softmax(1)); MSELoss(False)(a, b); L1Loss(reduce=False)(a, b)
CrossEntropyLoss(None, False)(a, y); NLLLoss(size_average=True, reduction='sum')(a, y)
BCELoss(None, None, False)(a.sigmoid(), b.sigmoid()); BCEWithLogitsLoss(None, False)(a, b)
N.mse_loss(a, b, False); N.nll_loss(a, y, size_average=False); N.kl_div(a, b.abs(), False)
N.binary_cross_entropy(a.sigmoid(), b.sigmoid(), size_average=False); N.l1_loss(a, b, weight=c)
N.huber_loss(a, b, weight=c); CosineSimilarity()(a, b); CosineSimilarity(0, 2.0)(a, b)
N.cosine_similarity(a[:, None], b, -1); N.cosine_similarity(a, b[:, :1])
N.cosine_similarity(a, b * 0); PairwiseDistance()(a, b); PairwiseDistance(1, keepdim=True)(a, b[0])
N.cross_entropy(a, y + 1); N.cross_entropy(a, y - 1); N.cross_entropy(a, y.float())
N.cross_entropy(a, y.int()); N.cross_entropy(a, y[:, None]); N.cross_entropy(a, y[:3])
N.cross_entropy(a, hot); N.cross_entropy(a, b, ignore_index=0); N.cross_entropy(a, y, w[:2])
N.cross_entropy(a, y, w.double()); N.cross_entropy(a, y, b[0]); N.cross_entropy(a.long(), y)
N.cross_entropy(a, y, label_smoothing=2.0); N.cross_entropy(a, y.tolist()); N.cross_entropy(a[0], y)
N.cross_entropy(image, y); N.nll_loss(a, hot); N.cross_entropy(a, y, reduction='avg')
N.multi_margin_loss(a, y + 1); MultiMarginLoss(3); TripletMarginLoss(0)
N.gaussian_nll_loss(a, b, c); N.gaussian_nll_loss(a, b, w); HuberLoss(delta=0)(a, b)
SmoothL1Loss(beta=-1)(a, b); N.margin_ranking_loss(a, b, y); N.cosine_embedding_loss(a, b, sign)
"""


def listed(text):
    return [source.strip() for source in text.replace("\n", ";").split(";") if source]


SOURCES = listed(SINGLE) + [
    source.replace("R)", f"reduction={reduction!r})")
    for source in listed(MODULES)
    for reduction in ("mean", "sum", "none")
]


@pytest.mark.filterwarnings("ignore:.*deprecated", "ignore:.*batchmean")
@pytest.mark.parametrize("source", SOURCES)
def test_same_as_pytorch(torch, source):
    def program(F):
        a, b, c = (F.randn(4, 3, requires_grad=True) for _ in range(3))
        image, y = F.randn(4, 3, 2, 2, requires_grad=True), F.tensor([0, 1, 2, 1])
        names = dict(vars(F.nn), F=F, N=F.nn.functional, a=a, b=b, c=c, image=image, y=y)
        names |= dict(w=F.rand(3), pixels=F.randint(3, (4, 2, 2)), sign=F.randn(4, 3).sign())
        loss = eval(source, names, dict(hot=F.nn.functional.one_hot(y), inf=math.inf))
        loss.backward(F.rand(loss.shape))
        return loss, loss.grad_fn.name(), [x.grad for x in (a, b, c, image)]

    assert_agrees(torch, program)


def np_log_softmax(z):
    return z - np.log(np.exp(z).sum(-1, keepdims=True))


def test_cross_entropy_mean_counts_only_rows_that_are_not_ignored():
    values = [[1.0, 2.0, 0.0], [5.0, 5.0, 9.0], [0.5, -1.0, 3.0]]
    z = leaf(values)
    loss = F.cross_entropy(z, T.tensor([1, -100, 0]))
    loss.backward()
    logp = np_log_softmax(values)
    check(loss, -(logp[0, 1] + logp[2, 0]) / 2)
    check(z.grad, (np.exp(logp) - np.eye(3)[[1, 0, 0]]) * [[0.5], [0], [0.5]])


def test_weighted_cross_entropy_divides_by_the_summed_target_weights():
    values = [[2.0, 0.0], [0.5, 1.5], [-1.0, 1.0]]
    loss = nn.CrossEntropyLoss(weight=const([1.0, 4.0]))(const(values), T.tensor([0, 1, 1]))
    logp = np_log_softmax(values)
    check(loss, -(logp[0, 0] + 4 * logp[1, 1] + 4 * logp[2, 1]) / 9)


@pytest.mark.parametrize(
    "loss",
    [F.cross_entropy, lambda z, p: F.kl_div(z.log_softmax(1), p, reduction="batchmean")],
    ids=["cross_entropy", "kl_div"],
)
def test_a_masked_class_with_no_probability_costs_nothing(loss):
    z = leaf([[0.0, -math.inf, 0.0]])
    value = loss(z, const([[1.0, 0.0, 0.0]]))
    value.backward()
    check(value, math.log(2))
    check(z.grad, [[-0.5, 0, 0.5]])


@pytest.mark.parametrize(
    ("scores", "target", "error", "advice"),
    [
        ((2, 3), [0, 3], IndexError, "cross_entropy: target 3 .* 4 outputs"),
        ((2, 3), [0, -1], IndexError, "ignore_index=-1"),
        ((2, 3), [0.0, 1.0], RuntimeError, r"target.long\(\)"),
        ((2, 3), [[0], [1]], RuntimeError, r"target.squeeze\(1\)"),
        ((2, 3), [0, 1, 2], ValueError, "batch"),
        ((1, 2), [[0, 1]], RuntimeError, r"one-hot, use target.float\(\)"),
        ((1, 2, 5), [[0, 1]], RuntimeError, r"reshape\(-1, 5\)"),
    ],
)
def test_a_bad_class_target_gets_its_fix(scores, target, error, advice):
    with pytest.raises(error, match=advice):
        F.cross_entropy(T.zeros(scores), T.tensor(target))


@pytest.mark.parametrize(
    "loss",
    [
        *[nn.L1Loss(), nn.SmoothL1Loss(), nn.HuberLoss(), nn.KLDivLoss(), nn.PoissonNLLLoss()],
        *[nn.SoftMarginLoss(), nn.HingeEmbeddingLoss(), nn.MultiLabelSoftMarginLoss()],
        lambda x, y: F.gaussian_nll_loss(x, y, 1.0),
    ],
)
def test_a_target_that_would_enlarge_the_prediction_is_refused(loss):
    with pytest.raises(RuntimeError, match=r"target.unsqueeze\(1\)"):
        loss(T.ones(4, 1), T.ones(4))


def test_the_deprecated_flags_work_and_warn():
    x, y = const([1.0, 3.0]), const([0.0, 0.0])
    with pytest.warns(UserWarning, match="reduction='sum'") as caught:
        check(F.mse_loss(x, y, False), 10)
        check(nn.L1Loss(size_average=False)(x, y), 4)
    assert [warning.filename for warning in caught] == [__file__] * 2


def test_one_sample_may_have_its_label_in_a_vector():
    check(F.cross_entropy(const([0.0, 0.0]), T.tensor([1]), reduction="none"), math.log(2))


def test_soft_margin_loss_does_not_overflow():
    check(F.soft_margin_loss(const([500.0, -500.0]), const([1.0, 1.0]), reduction="none"), [0, 500])


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(
    ("targets", "steps", "sizes", "options"),
    [
        ([[1, 1, 2], [3, 2, 9]], (6, 4), (3, 2), {}),
        ([1, 0, 2], (6, 3), (3, 0), {"blank": 3}),
        ([[1, 1, 1], [3, 2, 0]], (4, 6), (3, 1), {"zero_infinity": True}),
        ([[1, 2], [3, 2]], (7, 6), (2, 2), {}),
        ([[1, 2], [3, 2]], (6, 6), (2, 3), {}),
    ],
)
def test_ctc_matches_pytorch(torch, targets, steps, sizes, options, reduction):
    def program(F):
        x = F.randn(6, 2, 4, dtype=F.float64, requires_grad=True)
        criterion = F.nn.CTCLoss(reduction=reduction, **options)
        loss = criterion(x.log_softmax(2), F.tensor(targets), steps, sizes)
        loss.sum().backward()
        return loss, x.grad

    assert_agrees(torch, program)


def test_ctc_adds_up_the_paths_that_spell_the_target():
    log_probs = const([[0.5, 0.5], [0.25, 0.75]]).log()  # All but blank, blank spell "1".
    check(F.ctc_loss(log_probs, T.tensor([1]), [2], [1]), -math.log(1 - 0.5 * 0.25))
    assert F.ctc_loss(log_probs, T.tensor([1, 1]), [2], [2]).item() == math.inf
