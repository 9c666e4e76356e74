"""Imported only by the server of `system.forked`: it loads what each command would otherwise load for itself."""

from armine_stream.cli.loading import load_library

load_library(clustered=False).compile_kernels(progress=False)
