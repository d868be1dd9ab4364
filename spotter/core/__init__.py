"""Stage types, geometry, line grouping, kernels, model files and the thread pool."""
