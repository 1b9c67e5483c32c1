"""Views, and operators that copy elements without computing on them."""
