"""Trains a classifier whose classes are sharded, and checks it against one that is not.

torchrun --standalone --nproc-per-node 2 examples/distributed/train.py
"""

import os

import torch
import torch.distributed as dist

from tilefold import distributed

TOKENS, WIDTH, CLASSES, STEPS = 16, 32, 101, 10


def train(head, features, labels, cross_entropy, global_norm):
    """Gradient descent with steps of one length. Returns the loss before each step."""
    head, losses = head.clone().requires_grad_(), []
    for _ in range(STEPS):
        loss = cross_entropy(features @ head.T, labels, label_smoothing=0.1)
        (gradient,) = torch.autograd.grad(loss, head)
        with torch.no_grad():
            head -= gradient / global_norm([gradient])
        losses.append(loss.detach())
    return torch.stack(losses), head.detach()


def main():
    # NCCL needs a GPU for each rank.
    if torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"]):
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
        dist.init_process_group("nccl", device_id=device)
    else:
        device = torch.device("cpu")
        dist.init_process_group("gloo")
    rank, ranks = dist.get_rank(), dist.get_world_size()

    torch.manual_seed(0)  # Every rank has the same tokens.
    features, labels = (
        torch.randn(TOKENS, WIDTH).to(device),
        torch.randint(CLASSES, [TOKENS]).to(device),
    )
    head = torch.randn(CLASSES, WIDTH).to(device) / WIDTH
    own = head.tensor_split(ranks)[rank]

    losses, own = train(own, features, labels, distributed.cross_entropy, distributed.global_norm)
    guesses = distributed.argmax(features @ own.T, dim=1)

    plain = torch.nn.functional.cross_entropy, torch.nn.utils.get_total_norm
    torch.testing.assert_close(losses, train(head, features, labels, *plain)[0], rtol=1e-4, atol=0)
    if rank == 0:
        print(f"The losses of {ranks} rank(s) over {dist.get_backend()} match the unsharded model.")
        print(f"The loss fell from {losses[0]:.3f} to {losses[-1]:.3f}.")
        print(f"{int((guesses == labels).sum())} of {TOKENS} guesses are right.")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
