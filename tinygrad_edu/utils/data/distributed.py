"""Programs import this for when they run on several machines, which is never here."""

from ...names import placeholder

DistributedSampler = placeholder("utils.data.distributed.DistributedSampler")
