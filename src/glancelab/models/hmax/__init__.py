"""HMAX.

`architecture` and `prototypes` define it. `s1_c1` and `matching` compute it on the CPU, and
`torch_kernels` on a GPU.
"""
