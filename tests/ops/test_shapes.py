import numpy as np
from support import check, const, leaf

import tinygrad_edu as T


def test_broadcast_gradients_are_summed_over_leading_and_size_one_dims():
    column, row, scalar = leaf([[1.0], [2.0]]), leaf([10.0, 20.0, 30.0]), leaf(2.0)
    (column * row * scalar).sum().backward()
    check(column.grad, [[120], [120]])
    check(row.grad, [6, 6, 6])
    check(scalar.grad, 180)


def test_square_matrix_times_vector_gives_an_outer_product_gradient():
    m, v = leaf([[1.0, 2.0], [3.0, 4.0]]), leaf([5.0, 7.0])
    out = m @ v
    check(out, [19, 43])
    out.backward(const([1.0, -2.0]))
    check(m.grad, [[5, 7], [-10, -14]])
    check(v.grad, [-5, -6])


def test_matrix_shared_across_a_batched_matmul_sums_its_gradient_over_the_batch():
    a, b = np.arange(12.0).reshape(2, 3, 2), np.arange(8.0).reshape(2, 4) - 3
    g = np.arange(24.0).reshape(2, 3, 4) % 5
    x, w = leaf(a), leaf(b)
    (x @ w).backward(const(g))
    check(x.grad, g @ b.T)
    check(w.grad, np.einsum("bik,bij->kj", a, g))


def test_permute_with_negative_dims_sends_the_gradient_through_the_inverse_order():
    x = leaf(np.zeros((2, 3, 4)))
    g = np.arange(24.0).reshape(4, 2, 3)
    x.permute(-1, 0, -2).backward(const(g))
    check(x.grad, g.transpose(1, 2, 0))


def test_repeated_indices_accumulate_their_gradients():
    x = leaf([1.0, 2.0, 3.0, 4.0])
    x[T.tensor([2, 0, 2, -2])].backward(const([1.0, 10.0, 100.0, 1000.0]))
    check(x.grad, [10, 0, 1101, 0])
