"""The model `deformable`: recognition of drawings and silhouettes by warping examples."""
