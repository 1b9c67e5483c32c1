"""Views, and operators that copy elements without reading their values."""
