"""A step is never stale, wherever a value lives, and is not traced again without need."""

import builtins
import os

import pytest
from compiler.scenarios import compare, script

import tinygrad_edu as T
from tinygrad_edu.nn import functional as F

PRELUDE = """
import argparse, builtins, collections, contextlib, dataclasses, enum, functools, math, operator, os
import sys, threading, types, typing, weakref
from types import SimpleNamespace as Space
from tinygrad_edu.autograd import Function
from tinygrad_edu.core.op import Array, op

class Box:
    def __init__(self, **values): vars(self).update(values)

def closure(value):
    def get(): return value
    def put(new):
        nonlocal value
        value = new
    return get, put

def scaled(factor):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*args): return function(*args) * factor[0]
        return wrapper
    return decorate
"""

# Each is a set-up, the step's expression, and a change that alters its value.
PLACES = {
    "global": ("k = 2.0", "x * k", "k = 3.0"),
    "int to float": ("k = 2", "x.long() * k", "k = 2.0"),
    "signed zero": ("k = 0.0", "1 / (x * k)", "k = -0.0"),
    "replaced builtin": ("", "x * round(2.5)", "builtins.round = math.ceil"),
    "replaced operator": ("", "x - 3", "T.Tensor.__sub__ = T.add"),
    "reflected operator": ("", "3 * x", "T.Tensor.__rmul__ = T.add"),
    "subclass's operator": ("p = nn.Parameter(T.ones(3))", "p - x", "nn.Parameter.__sub__ = T.add"),
    "operator in a layer": (
        "d = T.distributions.Normal(1.0, 2.0)",
        "d.log_prob(x)",
        "T.Tensor.__sub__ = T.add",
    ),
    "format": ("b = Box(k=2)", "x * int('{0.k}'.format(b))", "b.k = 3"),
    "format, nested": ("b = Box(c=Box(k=2)); t = '{b.c.k}'", "x * int(t.format(b=b))", "b.c.k = 3"),
    "format_map": ("d = {'b': Box(k=2)}", "x * int('{b.k}'.format_map(d))", "d['b'].k = 3"),
    "bound format": ("b = Box(k=2); f = '{0.k}'.format", "x * int(f(b))", "b.k = 3"),
    "unbound format": ("b = Box(k=2)", "x * int(str.format('{0.k}', b))", "b.k = 3"),
    "format of a tensor": ("w = T.ones(1); w.k = 2", "x * int('{0.k}'.format(w))", "w.k = 3"),
    "equal namespaces": ("a, b = Space(k=2), Space(k=2)", "x * (a == b)", "b.k = 3"),
    "namespace in a list": ("a, b = Space(k=2), [Space(k=2)]", "x * (a in b)", "b[0].j = 3"),
    "namespace's repr": ("a = Space(b=Space(k=2))", "x * len(f'{a}')", "a.b.k = 30"),
    "kept attrgetter": ("b = Box(k=2); f = operator.attrgetter('k')", "x * f(b)", "b.k = 3"),
    "attrgetter of a module": (
        "m = types.ModuleType('m'); m.__file__ = 'm.py'; m.k = 2",
        "x * operator.attrgetter('k')(m)",
        "m.k = 3",
    ),
    "object's getattribute": ("b = Box(k=2)", "x * object.__getattribute__(b, 'k')", "b.k = 3"),
    "format of an optimizer": (
        "o = optim.SGD([T.ones(1)], 0.5)",
        "x * float('{0.defaults[lr]}'.format(o))",
        "o.defaults['lr'] = 2",
    ),
    "attrgetter of a distribution": (
        "d = T.distributions.Normal(1.0, 2.0)",
        "x * operator.attrgetter('loc')(d)",
        "d.loc += 1",
    ),
    "property over its own name": (
        "class C(Box): k = property(lambda c: c.__dict__['k'])\nc = C(k=2)",
        "x * c.k",
        "vars(c)['k'] = 3",
    ),
    "added special method": ("b = Box()", "x * bool(b)", "Box.__bool__ = lambda b: False"),
    "renamed class": ("b = Box()", "x * len(type(b).__name__)", "Box.__name__ = 'B'"),
    "virtual subclass": (
        "import abc\nclass A(abc.ABC): pass",
        "x * isinstance(x, A)",
        "A.register(T.Tensor)",
    ),
    "read by NumPy": ("b = Box(ndim=2)", "x * np.ndim(b)", "b.ndim = 3"),
    "shadowed builtin": ("", "x * abs(2)", "abs = lambda n: 5"),
    "closure": ("get, put = closure(2)", "x * get()", "put(3)"),
    "default": ("def f(x, k=2): return x * k", "f(x)", "f.__defaults__ = (3,)"),
    "keyword default": ("def f(x, *, k=2): return x * k", "f(x)", "f.__kwdefaults__['k'] = 3"),
    "mutable default": ("ks = [2]\ndef f(x, ks=ks): return x * ks[0]", "f(x)", "ks[0] = 3"),
    "function attribute": ("def f(x): return x * f.k\nf.k = 2", "f(x)", "f.k = 3"),
    "attribute": ("b = Box(k=2)", "x * b.k", "b.k = 3"),
    "object replaced": ("b = Box(k=2)", "x * b.k", "b = Box(k=3)"),
    "class attribute": ("class C: k = 2\nc = C()", "x * c.k", "C.k = 3"),
    "base's attribute": ("class B: k = 2\nclass C(B): ...\nc = C()", "x * c.k", "B.k = 3"),
    "shadowed by instance": ("class C: k = 2\nc = C()", "x * c.k", "c.k = 3"),
    "class of a new object": ("class C: k = 2", "x * C().k", "C.k = 3"),
    "class swapped": ("class C: k = 2\nclass D: k = 3\nc = C()", "x * c.k", "c.__class__ = D"),
    "property": ("class C(Box): k = property(lambda s: s._k)\nc = C(_k=2)", "x * c.k", "c._k = 3"),
    "through a property": (
        "class C(Box): b = property(lambda s: s._b)\nc = C(_b=Box(k=2))",
        "x * c.b.k",
        "c._b.k = 3",
    ),
    "cached property": (
        "class C:\n @functools.cached_property\n def k(self): return 2\nc = C()",
        "x * c.k",
        "c.k = 3",
    ),
    "__getattr__": (
        "class C(Box):\n def __getattr__(s, n): return s.d[n]\nc = C(d={'k': 2})",
        "x * c.k",
        "c.d['k'] = 3",
    ),
    "dict with attributes": (
        "class C(dict): __getattr__ = dict.__getitem__\nc = C(k=2)",
        "x * c.k",
        "c['k'] = 3",
    ),
    "slots": ("class C: __slots__ = ('k',)\nc = C(); c.k = 2", "x * c.k", "c.k = 3"),
    "dataclass": ("C = dataclasses.make_dataclass('C', 'k'); c = C(2)", "x * c.k", "c.k = 3"),
    "replace": (
        "C = dataclasses.make_dataclass('C', 'k'); c = C(2)",
        "x * dataclasses.replace(c).k",
        "c.k = 3",
    ),
    "namedtuple": ("C = collections.namedtuple('C', 'k'); c = C(2)", "x * c.k", "c = C(3)"),
    "namespace": ("c = types.SimpleNamespace(k=2)", "x * c.k", "c.k = 3"),
    "argparse": ("c = argparse.Namespace(k=2)", "x * c.k", "c.k = 3"),
    "thread-local": ("c = threading.local(); c.k = 2", "x * c.k", "c.k = 3"),
    "enum": ("E = enum.Enum('E', 'A B'); e = E.A", "x * (2 if e is E.A else 3)", "e = E.B"),
    "enum's value": ("E = enum.Enum('E', 'A B'); e = E.A", "x * e.value", "e = E.B"),
    "nested": ("c = {'a': [0, {'k': 2}]}", "x * c['a'][1]['k']", "c['a'][1]['k'] = 3"),
    "variable key": ("c = {'a': 2, 'b': 3}; key = 'a'", "x * c[key]", "key = 'b'"),
    "item at a variable key": ("c = {'a': 2}; key = 'a'", "x * c[key]", "c['a'] = 3"),
    "computed key": ("c = {'a1': 2}", "x * c['a' + str(1)]", "c['a1'] = 3"),
    "get": ("c = {}", "x * c.get('k', 2)", "c['k'] = 3"),
    "attribute of get": ("c = {'b': Box(k=2)}", "x * c.get('b').k", "c['b'].k = 3"),
    "in": ("c = {}", "x * ('k' in c)", "c['k'] = 0"),
    "defaultdict": ("c = collections.defaultdict(int, k=2)", "x * c['k']", "c['k'] = 3"),
    "dict order": ("c = {'a': 2, 'b': 3}", "x * [*c.values()][0]", "c['a'] = c.pop('a')"),
    "length": ("c = [0]", "x * len(c)", "c.append(0)"),
    "last item": ("c = [2]", "x * c[-1]", "c.append(3)"),
    "long list": ("c = [1.0] * 40", "x * sum(c)", "c[33] = 5.0"),
    "nested to C": ("c = [[1.0, 2.0, 3.0]]", "x * T.tensor(c)", "c[0][1] = 5.0"),
    "deque": ("c = collections.deque([2], 1)", "x * c[0]", "c.append(3)"),
    "set": ("c = {1}", "x * (2 in c)", "c.add(2)"),
    "loop": (
        "c = [[1], [2]]\ndef f(x):\n for k in c:\n  x = x * sum(k)\n return x",
        "f(x)",
        "c[1].append(3)",
    ),
    "local alias": (
        "c = {'k': [2]}\ndef f(x):\n a = c\n b = a['k']\n return max(b, b)[0] * x",
        "f(x)",
        "c['k'][0] = 3",
    ),
    "module's global": ("m = types.ModuleType('m'); m.k = 2", "x * m.k", "m.k = 3"),
    "its function": (
        "m = types.ModuleType('m'); exec('k = 2\\ndef f(x): return x * k', vars(m))",
        "m.f(x)",
        "m.k = 3",
    ),
    "import inside": (
        "m = sys.modules['knobs'] = types.ModuleType('knobs'); m.k = 2\n"
        "def f(x):\n from knobs import k\n return x * k",
        "f(x)",
        "m.k = 3",
    ),
    "environment": (
        "os.environ['KNOB'] = '2'",
        "x * int(os.getenv('KNOB'))",
        "os.environ['KNOB'] = '3'",
    ),
    "partial": ("f = functools.partial(T.clamp, max=2)", "f(x)", "f.keywords['max'] = 1"),
    "decorator": ("k = [2]; f = scaled(k)(lambda x: x)", "f(x)", "k[0] = 3"),
    "decorated operator": (
        "k = [2]\nclass C:\n @scaled(k)\n def __call__(self, x): return x\nc = C()",
        "c(x)",
        "k[0] = 3",
    ),
    "context manager": (
        "get, put = closure(2)\n@contextlib.contextmanager\ndef c(): yield get()\n"
        "def f(x):\n with c() as k: return x * k",
        "f(x)",
        "put(3)",
    ),
    "generator": ("k = 2\ndef g(x): yield x * k; yield x", "sum(g(x))", "k = 3"),
    "comprehension": ("bs = [Box(k=1), Box(k=2)]", "sum([x * b.k for b in bs])", "bs[1].k = 3"),
    "generator expression": ("bs = [Box(k=2)]", "sum(x * b.k for b in bs)", "bs[0].k = 3"),
    "either": ("a, b = Box(k=1), Box(k=2)", "x * (a if len(x) > 9 else b).k", "b.k = 3"),
    "getattr": ("b = Box(k=2); name = 'k'", "x * getattr(b, name)", "b.k = 3"),
    "getattr's default": ("b = Box()", "x * getattr(b, 'k', 2)", "b.k = 3"),
    "computed name": ("b = Box(k1=2)", "x * getattr(b, f'k{len(x.shape)}')", "b.k1 = 3"),
    "computed owner": ("b = Box(k=2); f = lambda: b", "x * getattr(f(), 'k')", "b.k = 3"),
    "dotted name": ("b = Box(a=Box(k=2))", "x * functools.reduce(getattr, 'ak', b)", "b.a.k = 3"),
    "attrgetter": ("b = Box(k=2)", "x * operator.attrgetter('k')(b)", "b.k = 3"),
    "asked of a result": ("b = Box(); f = lambda: b", "x * hasattr(f(), 'k')", "b.k = 0"),
    "caught": (
        "b = Box(); g = lambda: b\ndef f():\n try: return g().k\n except AttributeError: return 2",
        "x * f()",
        "b.k = 3",
    ),
    "passed on": ("c = [[2]]; f = lambda n, c: sum(c[n])", "x * f(0, c=c)", "c[0].append(1)"),
    "passed in a tuple": ("c = [2]; f = lambda *cs: sum(*cs)", "x * f(c)", "c.append(1)"),
    "passed to either": ("c = [2]; f = lambda c: 0", "x * (sum or f)(c)", "c.append(1)"),
    "array's shape": ("a = np.ones(10**6)", "x * a.shape[0]", "a = np.ones(3)"),
    "hasattr": ("b = Box()", "x * hasattr(b, 'k')", "b.k = 0"),
    "vars": ("b = Box(max=2)", "x.clamp(**vars(b))", "b.max = 1"),
    "item of vars": ("b = Box(k=2)", "x * vars(b)['k']", "b.k = 3"),
    "__dict__": ("b = Box(k=2)", "x * b.__dict__['k']", "b.k = 3"),
    "name of a name": (
        "b = Box(k=2); c = Box(n='k')",
        "x * getattr(b, getattr(c, 'n'))",
        "b.k = 3",
    ),
    "match": (
        "b = Box(k=2)\ndef f(x):\n match b:\n  case Box(k=k): return x * k",
        "f(x)",
        "b.k = 3",
    ),
    "weak reference": ("b = Box(k=2); r = weakref.ref(b)", "x * r().k", "b.k = 3"),
    "identity": ("a, b = Box(), Box()", "x * (a == b)", "a = b"),
    "tensor's identity": ("a, b = T.ones(1), T.ones(1)", "x * (a is b)", "a = b"),
    "tensor as a key": ("a, b = T.ones(1), T.ones(1); d = {a: 2, b: 3}", "x * d[a]", "a = b"),
    "array": ("a = np.ones(3, 'f')", "x * T.from_numpy(a)", "a[1] = 3"),
    "array's item": ("a = np.ones(3)", "x * float(a[1])", "a[1] = 3"),
    "0-d array": ("a = np.array(2.0)", "x * a", "a += 1"),
    "NumPy scalar": ("a = np.float32(2)", "x * a", "a += 1"),
    "shared memory": ("a = np.ones(3, 'f'); w = T.from_numpy(a)", "x * w", "a[1] = 3"),
    "tensor": ("w = T.ones(3)", "x * w", "w.add_(1)"),
    "tensor replaced": ("w = T.ones(3)", "x * w", "w = T.ones(2, 3)"),
    "tensor to number": ("w = T.ones(3)", "x * w", "w = 3"),
    "tensor's attribute": ("w = T.ones(3); w.k = 2", "x * w.k", "w.k = 3"),
    "function redefined": ("def f(x): return x", "f(x)", "def f(x): return -x"),
    "code reloaded": ("def f(x): return x", "f(x)", "f.__code__ = (lambda x: -x).__code__"),
    "method": ("class C:\n def f(s, x): return x\nc = C()", "c.f(x)", "C.f = lambda s, x: -x"),
    "bound method": (
        "class C(Box):\n def f(s): return s.k\nf = C(k=2).f",
        "x * f()",
        "f.__self__.k = 3",
    ),
    "classmethod": ("class C:\n k = 2\n f = classmethod(lambda c: c.k)", "x * C.f()", "C.k = 3"),
    "operator": (
        "class C:\n def __rmul__(s, n): return 2\nc = C()",
        "x * (1 * c)",
        "C.__rmul__ = lambda s, n: 3",
    ),
    "super": (
        "class B:\n def f(s): return 2\nclass C(B):\n def f(s): return super().f()\nc = C()",
        "x * c.f()",
        "B.f = lambda s: 3",
    ),
    "patched function": ("", "F.relu(-x)", "F.relu = F.tanh"),
    "patched under a layer": ("m = nn.L1Loss()", "m(x, -x)", "F.l1_loss = F.mse_loss"),
    "patched tensor method": ("", "(-x).relu()", "T.Tensor.relu = T.Tensor.tanh"),
    "layer's forward": ("m = nn.Tanh()", "m(x)", "m.forward = T.sigmoid"),
    "layer's option": ("m = nn.LeakyReLU()", "m(-x)", "m.negative_slope = 0.5"),
    "Function": (
        "class G(Function): forward = staticmethod(lambda ctx, x: x * 2)",
        "G.apply(x)",
        "G.forward = staticmethod(lambda ctx, x: x * 3)",
    ),
    "default dtype": ("", "T.ones(2)", "T.set_default_dtype(T.float64)"),
    "grad mode": ("w = T.ones(3, requires_grad=True)", "x * w", "T.set_grad_enabled(False)"),
}

# Here the change is to something that the step does not read.
BYSTANDERS = {
    "counter": ("b = Box(k=2, n=0)", "x * b.k", "b.n += 1"),
    "history": ("c = {'k': 2, 'seen': []}", "x * c['k']", "c['seen'].append(1)"),
    "get": ("c = {'k': 2, 'n': 0}", "x * c.get('k', 1) * ('j' in c)", "c['n'] += 1"),
    "variable key": ("c = {'k': 2, 'n': 0}; key = 'k'", "x * c[key]", "c['n'] += 1"),
    "getattr": ("b = Box(k=2, n=0, name='k')", "x * getattr(b, b.name)", "b.n += 1"),
    "alias": (
        "c = {'k': 2, 'n': 0}\ndef f():\n d = c\n\n return 1 * d['k']",
        "x * f()",
        "c['n'] += 1",
    ),
    "method": ("class C(Box):\n def f(s): return s.k\nc = C(k=2, n=0)", "x * c.f()", "c.n += 1"),
    "passed on": (
        "class M(nn.Module):\n def forward(s, x, c): return s.f(x, c=c)\n"
        " def f(s, x, c): return x * c['k']\nm = M(); c = {'k': 2, 'seen': []}",
        "m(x, c)",
        "c['seen'].append(1)",
    ),
    "branch not taken": ("n = 0", "x if len(x) else n", "n += 1"),
    "cell not read": (
        "def make(n=0):\n def up():\n  nonlocal n\n  n += 1\n"
        " return up, lambda x: x if len(x) else n\nup, f = make()",
        "f(x)",
        "up()",
    ),
    "on a module": (
        "m = nn.Linear(3, 1); m.seen = []",
        "sum(p.sum() for p in m.parameters())",
        "m.seen.append(1)",
    ),
    "plain text": (
        "b = Box(k=2, j=1)",
        "x * b.k * len('{:.2f}{}'.format(1, b is b))",
        "b.j += 1",
    ),
    "namespace passed on": ("b = Space(k=2, j=1); f = lambda b: b.k", "x * f(b)", "b.j += 1"),
    "equal value": ("k = 2.5", "x * k", "k = float('2.5')"),
    "equal object": ("b = Box(k=[2])", "x * b.k[0]", "b = Box(k=[2])"),
    "new tensor": ("w = T.ones(3)", "x * w", "w = T.rand(3)"),
    "groups in a loop": (
        "o = optim.SGD([T.ones(3, requires_grad=True)], 0.1)\n"
        "def f(x):\n for g in o.param_groups:\n  x = x * g['params'][0]\n return x",
        "f(x)",
        "o.param_groups[0]['lr'] /= 2",
    ),
}


PATCHED = [(F, "relu"), (F, "l1_loss"), (builtins, "round"), (T.nn.Parameter, "__sub__")]
PATCHED += [(T.Tensor, name) for name in ("relu", "__sub__", "__rmul__")]


def changing(setup, expression, change, times):
    def scenario(compile):
        names = script(f"{PRELUDE}\n{setup}\ndef step(x): return {expression}")
        step, patches = compile(names["step"]), pytest.MonkeyPatch()
        for owner, name in PATCHED:
            patches.setattr(owner, name, getattr(owner, name))
        try:
            for call in range(3 + 3 * times):
                if call and call % 3 == 0:
                    exec(change, names)
                yield step(T.tensor([1.0, 2.0, 3.0]))
        finally:
            patches.undo()
            T.set_default_dtype(T.float32), T.set_grad_enabled(True), os.environ.pop("KNOB", None)

    return scenario


@pytest.mark.parametrize("place", PLACES)
def test_a_change_is_seen(place):
    scenario = changing(*PLACES[place], times=1)
    first, *_, last = scenario(lambda function: function)
    assert repr(first) != repr(last)
    (step,) = compare(scenario)
    assert step.replays >= 3


@pytest.mark.parametrize("bystander", BYSTANDERS)
def test_other_changes_need_no_trace(bystander):
    (step,) = compare(changing(*BYSTANDERS[bystander], times=2))
    assert step.traces_made == 1


def test_a_function_with_hundreds_of_names():
    setup = "\n".join(f"b{i} = Box(k{i}=1)" for i in range(300))
    expression = f"x * sum([{', '.join(f'b{i}.k{i}' for i in range(300))}])"
    (step,) = compare(changing(setup, expression, "b299.k299 = 7", times=1))
    assert step.traces_made == 2
