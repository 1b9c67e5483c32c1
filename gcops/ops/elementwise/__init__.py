"""Element-wise operators. One shader evaluates them all, alone or fused."""
