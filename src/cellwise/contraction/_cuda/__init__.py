"""Contraction on CUDA: choosing a function of cpp/cuda/contraction.hpp, and generating its body."""
