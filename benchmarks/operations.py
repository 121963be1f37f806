"""The cases of features.py outside `nn`: what teaching programs call most, in each spelling."""

import importlib
import io

import numpy as np


def tensors(torch, size):
    """`x`, `y`, `w`, `row` and `positive` need gradients. `a` and `b` do not."""
    n, d = [(6, 10), (120, 200), (1200, 200)][size]
    x, y = torch.randn(n, d, requires_grad=True), torch.randn(n, d, requires_grad=True)
    w, row = torch.randn(d, d // 2, requires_grad=True), torch.randn(d, requires_grad=True)
    positive = (torch.rand(n, d) + 0.5).requires_grad_()
    cube = torch.randn(n // 3, 3, d, requires_grad=True)
    a, b, chances = torch.randn(n, d), torch.randn(n, d), torch.rand(n, d)
    mask, labels, picks = a > 0, torch.randint(d, (n,)), torch.randint(n, (n,))
    every, column, array, numbers = torch.arange(n), labels[:, None], np.ones((n, d)), a.tolist()
    pieces, shown = list(torch.randn(n, d)), repr
    return locals()


def scalars(torch, size):
    steps = [5, 100, 1000][size]
    w, b = torch.tensor(0.5, requires_grad=True), torch.tensor(0.1, requires_grad=True)
    data, x = torch.randn(steps), torch.randn(steps, 20, requires_grad=True)

    def descend_by_hand():
        for value in data:
            ((w * value + b - 1) ** 2).backward()
            with torch.no_grad():
                for p in (w, b):
                    p -= 0.01 * p.grad
                    p.grad.zero_()

    def write_rows():
        out = torch.zeros(steps, 20)
        for i in range(steps):
            out[i] = x[i] * w
        return out

    def write_through_views():
        h = x[0] * 1
        for _ in range(steps):
            h = h.view(-1)
            h += 1
        return h

    return locals()


OPTIMIZERS = {
    "sgd": ("SGD", {}),
    "momentum": ("SGD", {"momentum": 0.9, "weight_decay": 1e-4}),
    **{name.lower(): (name, {}) for name in ("Adam", "AdamW", "RMSprop", "Adagrad", "Adadelta")},
    **{name.lower(): (name, {}) for name in ("Adamax", "NAdam", "RAdam", "Rprop", "ASGD")},
}


def network(torch, size):
    nn, width = torch.nn, [8, 150, 500][size]
    layers = [layer for _ in range(2) for layer in (nn.Linear(width, width), nn.Tanh())]
    return nn.Sequential(*layers, nn.Linear(width, 1)), torch.randn(16, width)


def optimizers(torch, size):
    names = {}
    for name, (kind, options) in OPTIMIZERS.items():
        model, x = network(torch, size)
        model(x).sum().backward()
        names[name] = getattr(torch.optim, kind)(model.parameters(), lr=1e-4, **options)
    model, x = network(torch, size)
    lbfgs = torch.optim.LBFGS(model.parameters(), lr=1e-3, max_iter=4, history_size=5)

    def closure():
        lbfgs.zero_grad()
        loss = model(x).pow(2).mean()
        loss.backward()
        return loss.item()

    names["sgd"].step()
    schedule = torch.optim.lr_scheduler.StepLR(names["sgd"], 1000)
    return names | {"lbfgs": lbfgs, "closure": closure, "schedule": schedule}


def loaders(torch, size):
    count, data = [24, 300, 3000][size], importlib.import_module(f"{torch.__name__}.utils.data")
    x, y = torch.randn(count, 20), torch.randint(5, (count,))

    class Rows(data.Dataset):
        def __init__(self, x, y):
            self.x, self.y = x, y

        def __len__(self):
            return count

        def __getitem__(self, i):
            return self.x[i], self.y[i]

    def epoch(dataset):
        return list(data.DataLoader(dataset, batch_size=32, shuffle=True))[-1][0]

    table, rows, arrays = data.TensorDataset(x, y), Rows(x, y), Rows(x.numpy(), y.tolist())
    split = data.random_split(table, [0.8, 0.2])[0]
    return locals()


def images(torch, size):
    package = "torchvision" if torch.__name__ == "torch" else "tinygrad_edu.vision"
    T, Image = map(importlib.import_module, [f"{package}.transforms", "PIL.Image"])
    pixels = np.random.default_rng(0).integers(256, size=([4, 32, 320][size], 32, 32, 3))
    pictures = [Image.fromarray(picture) for picture in pixels.astype(np.uint8)]
    plain = [T.ToTensor(), T.Normalize([0.5] * 3, [0.25] * 3)]
    cropped = [T.RandomCrop(32, padding=4), T.RandomHorizontalFlip(), *plain]
    jittered = [T.Resize(48), T.RandomRotation(10), T.ColorJitter(0.2, 0.2), *plain]

    def epoch(steps):
        transform = T.Compose(steps)
        loader = torch.utils.data.DataLoader(
            pictures, 32, collate_fn=lambda batch: torch.stack([transform(x) for x in batch])
        )
        return list(loader)[-1]

    return locals()


def checkpoints(torch, size):
    model, file, BytesIO = network(torch, size)[0], io.BytesIO(), io.BytesIO
    state = model.state_dict()
    torch.save(state, file)
    saved = file.getvalue()
    return locals()


def teaching(torch, size):
    learn = importlib.import_module(f"{torch.__name__}.learn")
    model, x = network(torch, size)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    def loss():
        return model(x).pow(2).mean()

    def train():
        for _ in range(20):
            optimizer.zero_grad()
            loss().backward()
            optimizer.step()

    return locals()


def cases(text):
    """Statements are parted by line ends, or by three spaces."""
    return [case for line in text.splitlines() for case in line.strip().split("   ") if case]


_ON_TENSORS = {
    "arithmetic": """
        x + y   x - row   x * y   x / positive   x * 2.0   1 - x   -x   x ** 2   x.pow(3)   a + b
        torch.add(x, y)   x.mul(y)   torch.pow(positive, 1.5)   labels % 3   a % 2.0   labels // 2
    """,
    "elementwise": """
        torch.tanh(x)   torch.sigmoid(x)   torch.exp(x)   x.exp()   torch.log(positive)   x.abs()
        torch.sin(x)   torch.cos(x)   torch.sqrt(positive)   torch.rsqrt(positive)   x.relu()
        x.clamp(-1, 1)   torch.maximum(x, y)   a.round()   torch.erf(x)
    """,
    "comparisons": """
        a > 0   labels == picks   labels.eq(picks)   mask & mask   ~mask   torch.where(mask, x, y)
        x.masked_fill(mask, -1e9)   torch.all(mask)   torch.allclose(a, a)   torch.equal(a, a)
    """,
    "reductions": """
        x.sum()   x.sum(0)   torch.sum(x, dim=1)   x.mean()   x.mean(dim=-1, keepdim=True)   x.max()
        torch.max(x, 1)   a.min()   torch.argmax(a, dim=1)   a.argmax()   x.std()   x.norm()
        x.var(dim=-1, keepdim=True)   mask.sum()   x.cumsum(1)   torch.logsumexp(x, 1)
    """,
    "sorting": "torch.topk(x, 3)   x.sort()   a.argsort()   torch.unique(labels)   mask.nonzero()",
    "products": """
        x @ w   torch.matmul(cube, w)   x.mm(w)   x @ row   row.dot(row)   x.T @ y
        torch.bmm(cube, cube.transpose(1, 2))   torch.einsum('ij,jk->ik', x, w)
    """,
    "shapes": """
        x.view(-1)   x.reshape(-1, 2)   x.unsqueeze(0)   column.squeeze()   x.transpose(0, 1)   x.T
        cube.permute(2, 0, 1)   cube.flatten(1)   x.t().contiguous()   row.expand(n, d)   x.shape
        x.size(0)   x.clone()   x.detach()   torch.triu(x, 1)   x.split(d // 2, dim=1)
    """,
    "joining": """
        torch.cat([x, y])   torch.cat((x, y), dim=1)   torch.stack([x, y])   torch.stack(pieces)
        x.repeat(2, 1)   x.repeat_interleave(2, dim=0)
    """,
    "indexing": """
        x[0]   x[:, 1]   x[1:4]   cube[:, -1, :]   x[..., :2]   x[picks]   x[every, labels]
        x[mask]   x.gather(1, column)   a[1] = b[0]   a[:, 0] = 1.0   a[2, 3] = 0.5   b[mask] = 0.0
        torch.zeros(n, d).scatter_(1, column, 1.0)
    """,
    "in place": """
        a += b   a -= 0.1 * b   a *= 1.0   a.add_(b, alpha=0.1)   a.clamp_(-1, 1)   a.copy_(b)
        a.masked_fill_(mask, 0.0)   a.fill_(1.0)   a.zero_()   (x * 2).add_(y)
    """,
    "creation": """
        torch.tensor(numbers)   torch.tensor(1.5)   torch.tensor(array, dtype=torch.float32)
        torch.from_numpy(array)   torch.FloatTensor(numbers)   torch.zeros(n, d)   torch.ones(n, d)
        torch.zeros_like(a)   torch.arange(n * d)   torch.linspace(0, 1, n * d)   torch.eye(d)
    """,
    "conversion": """
        a[0, 0].item()   a.tolist()   x.detach().cpu().numpy()   x.to('cpu')   mask.float()
        a.long()   x.double()   x.data
    """,
    "random": """
        torch.randn(n, d)   torch.rand(n, d)   torch.randint(0, 10, (n, d))   torch.randperm(n * 10)
        torch.randn_like(a)   a.normal_(0, 0.02)   a.uniform_(-1, 1)   torch.bernoulli(chances)
        torch.multinomial(chances, 1)   torch.poisson(chances)
    """,
    "distributions": """
        torch.distributions.Normal(x, positive).rsample()
        torch.distributions.Normal(x, positive).log_prob(a)
        torch.distributions.Categorical(logits=a).sample()
        torch.distributions.Categorical(logits=x).log_prob(labels)
        torch.distributions.Gamma(chances + 1, 1.0).sample()
    """,
    "printing": "shown(x)   shown(labels)   f'{a[0, 0]:.3f}'",
}

FAMILIES = {name: (tensors, cases(text)) for name, text in _ON_TENSORS.items()} | {
    "loops": (
        scalars,
        cases("""
            descend_by_hand()   sum(w * value for value in data)   write_rows()
            torch.stack([row.sum() for row in x])   write_through_views()
        """),
    ),
    "optimizers": (
        optimizers,
        [*[f"{name}.step()" for name in OPTIMIZERS], "lbfgs.step(closure)", "schedule.step()"],
    ),
    "data": (loaders, cases("epoch(table)   epoch(split)   epoch(rows)   epoch(arrays)")),
    "images": (images, cases("epoch(plain)   epoch(cropped)   epoch(jittered)")),
    "checkpoints": (
        checkpoints,
        ["torch.save(state, BytesIO())", "model.load_state_dict(torch.load(BytesIO(saved)))"],
    ),
    # Last, because importing `learn` makes every op note its caller.
    "teaching": (
        teaching,
        cases("""
            str(learn.draw(loss()))   str(learn.explain(loss()))   train()
            with learn.diagnose(): train()
        """),
    ),
}
