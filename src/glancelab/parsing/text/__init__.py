"""Word proposals: extremal regions, classified as letters, linked, and fitted by glyph models."""
