"""Neural network layers: convolution, pooling, attention, norms, softmax and recurrence."""
