"""Recognition by synthesis, after Tu, Chen, Yuille and Zhu (2005)."""
