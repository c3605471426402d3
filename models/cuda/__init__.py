"""The tuned CUDA path: Triton kernels, and torch's fused products. Start reading at operations.py."""
