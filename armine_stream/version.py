"""The package version, which also names the layout of a work folder."""

VERSION = "0.3.0"
