"""Iterative methods, whose passes are traced once, fused, and repeated by the device."""
