"""Skip-gram with negative sampling, then a Transformer classifier on the learned vectors."""

from collections import Counter

import torch
import torch.nn as nn
import torch.nn.functional as F

torch.manual_seed(11)
text = "the cat sat on the mat the dog sat on the rug a cat ate a fish a dog ate a bone"
words = text.split()
counts = Counter(words)
index = {word: i for i, word in enumerate(counts)}
pairs = torch.LongTensor(
    [[index[word], index[words[i + d]]] for i, word in enumerate(words[:-1]) for d in (-1, 1)]
)
noise = torch.Tensor(list(counts.values())) ** 0.75

centre, context = nn.Embedding(len(index), 8), nn.Embedding(len(index), 8)
centre.weight.data.uniform_(-0.5, 0.5)
optimizer = torch.optim.Adagrad(
    [{"params": centre.parameters()}, {"params": context.parameters(), "lr": 0.1}], lr=0.3
)
for step in range(60):
    v, u = (
        table(ids)
        for table, ids in zip(
            (centre, context), pairs[torch.randperm(len(pairs))[:16]].t(), strict=True
        )
    )
    others = context(torch.multinomial(noise, 16 * 3, replacement=True).view(16, 3)).neg()
    loss = -(F.logsigmoid((v * u).sum(1)) + F.logsigmoid(others @ v[:, :, None]).sum((1, 2))).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 20 == 0:
        print("%d %.4f" % (step, loss))  # noqa: UP031
similarity = F.cosine_similarity(centre.weight, centre.weight[index["cat"]][None])
print(
    [list(index)[i] for i in similarity.argsort(descending=True)[:3]], similarity.sort().values[:3]
)

layer = nn.TransformerEncoderLayer(8, nhead=2, dim_feedforward=16, batch_first=True)
encoder = nn.TransformerEncoder(layer, num_layers=2, enable_nested_tensor=False)
model = nn.Sequential(
    nn.Embedding.from_pretrained(centre.weight.detach()), encoder, nn.Linear(8, 1)
)
sentences = torch.tensor([index[word] for word in words]).unfold(0, 4, 2)
has_cat = (sentences == index["cat"]).any(dim=1, keepdim=True).float()
optimizer = torch.optim.SGD(filter(lambda p: p.requires_grad, model.parameters()), 0.1, 0.9)
for _ in range(8):
    loss = nn.BCEWithLogitsLoss()(model(sentences).mean(1), has_cat)
    model.zero_grad()
    loss.backward()
    optimizer.step()
print(loss, encoder.layers)
