"""REINFORCE teaches an agent to walk to the end of a corridor, from rewards alone."""

import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.distributions import Categorical

LENGTH, PATIENCE, DISCOUNT = 6, 30, 0.9


def play(policy: nn.Module) -> tuple[torch.Tensor, list[float]]:
    """One episode: the log-probability of each move made, and the reward that followed it."""
    position, log_chances, rewards = 0, [], []
    while position < LENGTH and len(rewards) < PATIENCE:
        choice = Categorical(logits=policy(F.one_hot(torch.tensor(position), LENGTH).float()))
        move = choice.sample()
        position = max(0, position + (1 if move.item() else -1))
        log_chances.append(choice.log_prob(move))
        rewards.append(1.0 if position == LENGTH else -0.05)
    return torch.stack(log_chances), rewards


def returns(rewards: list[float]) -> torch.Tensor:
    """For each move, the discounted sum of the rewards from then on."""
    totals = [0.0]
    for reward in reversed(rewards):
        totals.insert(0, reward + DISCOUNT * totals[0])
    return torch.tensor(totals[:-1])


torch.manual_seed(543)
policy = nn.Sequential(nn.Linear(LENGTH, 16), nn.Tanh(), nn.Linear(16, 2))
optimizer = torch.optim.Adam(policy.parameters(), lr=0.01)
lengths = []
for episode in range(1, 81):
    log_chances, rewards = play(policy)
    # The walk has no gradient, but its probability does: make well-rewarded moves likelier.
    loss = -(log_chances * returns(rewards)).sum()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    lengths.append(len(rewards))
    if episode % 10 == 0:
        print(f"episode {episode}: {sum(lengths[-10:]) / 10:.1f} moves on average")
print("chance of going right:", policy(torch.eye(LENGTH)).softmax(1)[:, 1].detach())
