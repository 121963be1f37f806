"""The switches of PyTorch's GPU libraries. They can be read and set, and nothing runs on them."""

from types import SimpleNamespace

from .devices import do_nothing, no
from .names import inner_module

mps = inner_module(f"{__name__}.mps", is_available=no, is_built=no)
mkl = inner_module(f"{__name__}.mkl", is_available=no)
mkldnn = inner_module(f"{__name__}.mkldnn", is_available=no, enabled=True, deterministic=False)
cudnn = inner_module(
    f"{__name__}.cudnn",
    is_available=no,
    version=do_nothing,
    enabled=True,
    benchmark=False,
    deterministic=False,
    allow_tf32=True,
    conv=SimpleNamespace(fp32_precision="tf32"),
    rnn=SimpleNamespace(fp32_precision="tf32"),
)
cuda = inner_module(
    f"{__name__}.cuda",
    is_built=no,
    matmul=SimpleNamespace(allow_tf32=False, fp32_precision="none"),
    enable_flash_sdp=do_nothing,
    enable_math_sdp=do_nothing,
    enable_mem_efficient_sdp=do_nothing,
)
