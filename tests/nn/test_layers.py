"""Embeddings, the relatives of `Linear`, and the initialisations."""

import copy

import pytest
from support import assert_agrees, check, const

import tinygrad_edu as T
from tinygrad_edu import nn
from tinygrad_edu.nn import functional as F

# A layer, then its inputs. `i` is a (2, 3) tensor of indices below 5, and `x` is (2, 3).
LAYERS = """
Embedding(5, 4), i; Embedding(50, 3), i; Embedding(5, 4, 1), i; Embedding(50, 4, -49), i.int()
Embedding(5, 4, max_norm=1.5), i; Embedding(5, 4, None, 2.0, 1.0), i.T; Embedding(5, 4), i[0, 0]
Embedding(5, 4, 0, scale_grad_by_freq=True), i; Embedding(5, 4, dtype=F.float64), i[:0]
Embedding.from_pretrained(F.rand(5, 2), False, 1), i; Embedding.from_pretrained(F.rand(5, 2)), i
Embedding(5, 4), i + 1; Embedding(5, 4), i - 1; Embedding(5, 4), x; Embedding(5, 4, 5), i
Embedding(5, 4, _weight=x), i; Embedding.from_pretrained(x[0]), i; Embedding(5, 4), [1]
EmbeddingBag(5, 4), i; EmbeddingBag(5, 3, mode='max'), i; EmbeddingBag(5, 4, 1.0, padding_idx=1), i
EmbeddingBag(5, 4), i.view(-1), starts; EmbeddingBag(5, 4, mode='max'), i.view(-1), starts
EmbeddingBag(5, 4, mode='max', padding_idx=1), i.view(-1), starts; EmbeddingBag(5, 4), i, starts
EmbeddingBag(5, 4, mode='sum'), i.view(-1), starts, x.view(-1); EmbeddingBag(5, 4), i, None, x
EmbeddingBag(5, 4, include_last_offset=True), i.view(-1), F.tensor([0, 2, 6])
EmbeddingBag(5, 4), i[0]; EmbeddingBag(5, 4), i.view(-1), starts + 1
EmbeddingBag(5, 4, mode='x'), i; EmbeddingBag.from_pretrained(F.rand(5, 2), False, mode='sum'), i
Bilinear(3, 2, 4), x, x[:, 1:]; Bilinear(3, 3, 1, False), x[0], x[1]
Bilinear(3, 3, 2), x[None], x[None]; Bilinear(3, 2, 4), x, x; Unflatten(1, (1, 3)), x
Unflatten(-1, [3, -1]), x; Unflatten(1, (2, 2)), x; Unflatten(1, 3), x; LazyLinear(4), x
LazyLinear(4, False), x; Sequential(LazyLinear(4), ReLU(), LazyLinear(1)), x
"""
INITS = """
trunc_normal_(e(3, 20).T); trunc_normal_(e(3, 20).T, 0, 1, 0, 0.5)
trunc_normal_(e(5, 7)); trunc_normal_(e(5, 7), std=0.02); trunc_normal_(e(5), 0.5, 2, -1, 1)
trunc_normal_(e(5, 7), 0, 1, -0.1, 0.3); trunc_normal_(e(9), 0.5, 2, 3, 9); trunc_normal_(e(0))
dirac_(e(4, 3, 3)); dirac_(e(4, 3, 2, 3), 2); dirac_(e(2, 3)); dirac_(e(3, 3, 1), 2)
sparse_(e(5, 4), 0.3); sparse_(e(5), 0.3); xavier_uniform(e(2, 3)); kaiming_normal(e(2, 3))
normal(e(3), std=0.1); constant(e(2), 1); eye(e(2, 3)); orthogonal(e(3, 3)); uniform(e(3), -1, 1)
N.one_hot(i); N.one_hot(i, 7); N.one_hot(i[0, 0]); N.one_hot(i[:0], 2); N.one_hot(i[:0])
N.one_hot(i, 4); N.one_hot(i - 1); N.one_hot(i.float()); N.one_hot(i.T)
"""
INDICES = [[1, 1, 4], [0, 1, 2]]


def listed(text):
    return [source.strip() for source in text.replace("\n", ";").split(";") if source]


@pytest.mark.parametrize("source", listed(LAYERS))
def test_layers_match_pytorch(torch, source):
    def program(F):
        x, i = F.randn(2, 3, requires_grad=True), F.tensor(INDICES)
        layer, *inputs = eval(source, dict(vars(F.nn), F=F, x=x, i=i, starts=F.tensor([0, 2, 2])))
        before, y = repr(layer), layer(*inputs)
        if y.requires_grad:
            y.backward(F.rand(y.shape))
        grads = [x.grad, *[p.grad for p in layer.parameters()]]
        return before, repr(layer), y, y.grad_fn and y.grad_fn.name(), layer.state_dict(), grads

    assert_agrees(torch, program)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("source", listed(INITS))
def test_initialisations_and_one_hot_match_pytorch(torch, source):
    def program(F):
        names = dict(vars(F.nn.init), e=F.empty, N=F.nn.functional, i=F.tensor(INDICES))
        return eval(source, names), F.rand(1)

    assert_agrees(torch, program)


def test_embedding_adds_up_repeated_rows_but_not_the_padding():
    layer = nn.Embedding(4, 2, padding_idx=0)
    layer(T.tensor([[3, 0], [3, 1]])).backward(T.arange(8.0).view(2, 2, 2))
    check(layer.weight.grad, [[0, 0], [6, 7], [0, 0], [4, 6]])
    check(layer.weight[0], [0, 0])


@pytest.mark.parametrize("index", [-1, 27])
def test_a_bad_index_names_the_vocabulary_size(index):
    with pytest.raises(IndexError, match=f"index {index} .* vocabulary of size 27"):
        nn.Embedding(27, 2)(T.tensor([3, index]))


def test_sparse_gradients_are_refused():
    with pytest.raises(NotImplementedError, match="Leave out sparse=True"):
        nn.Embedding(3, 2, sparse=True)
    with pytest.raises(NotImplementedError, match="Leave out sparse=True"):
        F.embedding(T.tensor([0]), T.ones(3, 2), sparse=True)


def test_a_lazy_layer_can_be_copied_and_given_to_an_optimizer_before_its_first_input():
    layer = copy.deepcopy(nn.LazyLinear(1))
    optimizer = T.optim.SGD(layer.parameters(), lr=1.0)
    assert repr(layer.weight) == "<UninitializedParameter>"
    with pytest.raises(ValueError, match="Pass one batch"):
        nn.init.normal_(layer.weight)
    layer(const([[1.0, 2.0]])).sum().backward()
    before = layer.weight.detach().clone()
    optimizer.step()
    check(before - layer.weight, [[1, 2]])
    assert (type(layer), type(layer.weight), layer.in_features) == (nn.Linear, nn.Parameter, 2)
