"""Convolutions, norms, pools and recurrent layers."""
