"""The tuned CUDA path: Triton kernels, and torch's fused products. Start reading at operations.py."""

# Every kernel is launched with these. From version 3.10 on, Triton fuses a product and a sum only if asked.
OPTIONS = {"enable_fp_fusion": True}
