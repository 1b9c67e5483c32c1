"""Finds faults inside a dispatch, by instrumenting its SPIR-V. docs/sanitizer.md explains how."""
