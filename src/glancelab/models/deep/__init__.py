"""Pretrained networks as models."""
