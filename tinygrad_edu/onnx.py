"""There is no export to ONNX, but many programs import this and never use it."""

from .devices import no

is_in_onnx_export = no
