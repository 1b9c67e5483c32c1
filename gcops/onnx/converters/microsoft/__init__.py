"""The operators of ONNX Runtime: those in com.microsoft, and a few in the standard domain."""
