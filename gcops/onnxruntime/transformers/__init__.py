"""The one part of onnxruntime's tools that packages need in order to run a model."""
