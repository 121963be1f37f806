"""Tell three spirals apart, on tinygrad_edu, on PyTorch or under torchrun. Each run resumes."""

import argparse
import os
from pathlib import Path

import torch
from torch import distributed, nn

BATCH = 64  # Rows for each update, over all the processes together.


def spirals(rows=600):
    generator = torch.Generator().manual_seed(0)
    labels, radius = torch.arange(rows) % 3, torch.rand(rows, generator=generator)
    angle = 2 * torch.pi * labels / 3 + 5 * radius + 0.2 * torch.randn(rows, generator=generator)
    return 3 * radius[:, None] * torch.stack([angle.cos(), angle.sin()], 1), labels


def train(path, epochs, device, rank=0, processes=1):
    torch.manual_seed(0)
    x, y = (tensor.to(device) for tensor in spirals())
    layers = nn.Linear(2, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 3)
    model = nn.Sequential(*layers).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.03)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=4, gamma=0.5)

    # Make all three before loading any: a new scheduler may set the optimizer's learning rate.
    parts, done = {"model": model, "optimizer": optimizer, "scheduler": scheduler}, 0
    if path.exists():
        checkpoint = torch.load(path, map_location="cpu")
        for name, part in parts.items():
            part.load_state_dict(checkpoint[name])
        done = checkpoint["epoch"]
        if rank == 0:
            print(f"{path} has had {done} of {epochs} epochs")

    # The wrapper averages the processes' gradients during backward.
    wrapped = nn.parallel.DistributedDataParallel(model) if processes > 1 else model
    for epoch in range(done + 1, epochs + 1):
        # The order depends only on the epoch, so every process and every resumed run agrees on it.
        order = torch.randperm(len(x), generator=torch.Generator().manual_seed(epoch))
        for batch in order.split(BATCH):
            mine = batch[rank::processes]
            total = nn.functional.cross_entropy(wrapped(x[mine]), y[mine], reduction="sum")
            optimizer.zero_grad()
            # Averaged over the processes, this is the batch's mean, even if their shares differ.
            (total * processes / len(batch)).backward()
            optimizer.step()
        scheduler.step()
        if rank == 0:
            with torch.no_grad():
                print(f"epoch {epoch}: loss {nn.functional.cross_entropy(model(x), y):.4f}")
            save({name: part.state_dict() for name, part in parts.items()} | {"epoch": epoch}, path)


def save(checkpoint, path):
    """PyTorch writes in place, so a run that is killed while saving would lose the old file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    torch.save(checkpoint, partial)
    partial.replace(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=3, help="in all, counting earlier runs")
    parser.add_argument("--checkpoint", type=Path, default="spirals.pt", metavar="FILE")
    args = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if "LOCAL_RANK" not in os.environ:  # torchrun sets it in each process that it starts.
        train(args.checkpoint, args.epochs, device)
        return
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if device == "cuda" else "gloo")
    rank, processes = distributed.get_rank(), distributed.get_world_size()
    train(args.checkpoint, args.epochs, device, rank, processes)
    distributed.barrier()  # No process may leave while another still talks to it.
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
