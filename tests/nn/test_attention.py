import copy
import math
import pickle

import pytest
from support import assert_agrees, check

import tinygrad_edu as T
from tinygrad_edu import nn
from tinygrad_edu.nn import functional as N

LINES = """
A(q, k, k); A(q, q, q, is_causal=True); A(q, k, k, is_causal=True, scale=0.3); A(q, k, k[..., :2])
A(q[0], k[0], k[0]); A(q[0, 0], k[0, 0], k[0, 0]); A(q, k[:1], k[:1]); A(q, k, k, dropout_p=0.4)
A(q, k, k, pairs); A(q, k, k, F.rand(2, 1, 3, 5).double()); A(q, k, k, pairs & pairs[:, :1], 0.2)
A(q, k, k, F.zeros(3, 5, dtype=F.bool)); A(q, k, k, pairs.long()); A(q, k, k, pairs.T)
A(q, k.mT, k); A(q, k[:, :2], k[:, :2], enable_gqa=True); A(q, k[:, :3], k[:, :3], enable_gqa=True)
A(q, k[:, :2], k[:, :2]); A(*[q.transpose(1, 2)] * 3); A(*[q.permute(1, 2, 0, 3)] * 3)
A(*[q.transpose(1, 2)] * 3, dropout_p=0.1); A(q, k, k, pairs, is_causal=True); A(q, k, k.float())
M()(x, x, x); M()(x, y, y, padding); M(0.3)(x, y, y, padding, attn_mask=pairs)
M(bias=False)(x, y, y); M(0.3)(x, y, y, padding, False, pairs)
M()(x, y, y, average_attn_weights=False); M(0.3).eval()(x, y, y)
M()(x, y, y, attn_mask=F.rand(4, 3, 5).double())
M()(x[:, 0], y[:, 0], y[:, 0], padding[1], True, pairs); M(batch_first=True)(y, y, y)
M(kdim=3, vdim=2)(x, y[..., :3], y[..., :2]); M()(x, x, x, is_causal=True)
M(add_bias_kv=True, add_zero_attn=True)(x, y, y, padding, attn_mask=pairs); M()(x, y, y, padding.T)
M()(x, y, y, padding | True, False); M()(x, y, y, attn_mask=pairs.T); M()(x, y, x); M()(q, q, q)
M()(x, y, y, padding.long()); M(batch_first=True)(x, y, y); nn.MultiheadAttention(5, 2)
M()(x, y, y, padding | True)[0].isnan(); nn.Transformer.generate_square_subsequent_mask(3)
"""


def looks(x):
    return x.grad_fn and x.grad_fn.name(), x.is_contiguous()


@pytest.mark.parametrize("source", [s.strip() for s in LINES.replace("\n", ";").split(";") if s])
def test_same_as_pytorch(torch, source):
    def program(F):
        shapes = [(2, 4, 3, 6), (2, 4, 5, 6), (3, 2, 8), (5, 2, 8)]
        leaves = [F.randn(shape, dtype=F.float64, requires_grad=True) for shape in shapes]
        names = dict(zip("qkxy", leaves, strict=True), F=F, nn=F.nn)

        def layer(*args, **options):
            made = F.nn.MultiheadAttention(8, 2, *args, **options, dtype=F.float64)
            leaves.extend(made.parameters())
            return made

        names.update(A=F.nn.functional.scaled_dot_product_attention, M=layer)
        names.update(pairs=F.ones(3, 5).triu(1).bool(), padding=F.arange(5) > F.tensor([[4], [2]]))
        y = eval(source, names)
        results = [x for x in (y if isinstance(y, tuple) else [y]) if x is not None]
        if results[0].requires_grad:
            sum(x.sin().sum() for x in results).backward()
        return [looks(x) for x in results], y, [leaf.grad for leaf in leaves], F.rand(1)

    assert_agrees(torch, program)


@pytest.mark.parametrize("norm_first", [False, True])
@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("options", [{}, dict(activation="gelu", bias=False, layer_norm_eps=0.1)])
def test_a_transformer_trains_as_in_pytorch(torch, batch_first, norm_first, options):
    def program(F):
        order = dict(batch_first=batch_first, norm_first=norm_first)
        model = F.nn.Transformer(8, 2, 2, 2, 16, 0.2, **order, **options, dtype=F.float64)
        optimizer = F.optim.SGD(model.parameters(), 0.1)
        src, tgt = (F.rand((3, n, 8) if batch_first else (n, 3, 8)).double() for n in (5, 4))
        padding = F.arange(5) > F.tensor([[4], [2], [3]])
        masks = dict(src_key_padding_mask=padding, memory_key_padding_mask=padding)
        masks["tgt_mask"] = model.generate_square_subsequent_mask(4, dtype=F.float64)
        for _ in range(3):
            optimizer.zero_grad()
            (model(src, tgt, **masks) - tgt).pow(2).mean().backward()
            optimizer.step()
        dropped = F.nn.functional.dropout(model.encoder.layers[0](src))
        with F.no_grad():
            encoded = [model.eval().encoder(src, None, p) for p in (padding, padding.flip(1))]
        return repr(model), model.state_dict(), dropped, encoded, model(src, tgt, **masks)

    assert_agrees(torch, program)


def test_a_causal_stack_does_not_see_the_future():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, 0.0), 2)
    x = T.randn(5, 4, requires_grad=True)
    model(x, nn.Transformer.generate_square_subsequent_mask(5), is_causal=True)[2, 0].backward()
    assert (x.grad != 0).any(1).tolist() == [True, True, True, False, False]


def test_a_query_that_may_look_nowhere_gives_zeros_and_no_gradient():
    x = T.tensor([[1.0], [3.0]], requires_grad=True)
    y = N.scaled_dot_product_attention(x, x, x, T.tensor([[-math.inf, -math.inf], [0, -math.inf]]))
    y.sum().backward()
    check(y, [[0], [1]])
    check(x.grad, [[1], [0]])


@pytest.mark.parametrize("activation", ["relu", "gelu", N.relu, nn.GELU()])
def test_layers_survive_pickle_and_copy(activation):
    layer, x = nn.TransformerEncoderLayer(4, 2, 8, 0.0, activation), T.randn(3, 4)
    for twin in copy.deepcopy(layer), pickle.loads(pickle.dumps(layer)):
        check(twin(x), layer(x).tolist())
