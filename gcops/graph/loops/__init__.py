"""Loops whose body is compiled once. docs/loops.md describes them."""
