"""Regions, descriptors, filter banks, codebooks and encodings.

Images are arrays with values from 0 to 1. Coordinates are (x, y) in pixels, with (0, 0) at the
centre of the top left pixel. A region is a row (x, y, size): the centre and side of a square.
"""

lazy from glancelab.features.blobs import find_parts
lazy from glancelab.features.codebooks import Codebook, VocabularyTree, learn_codebook, learn_tree
lazy from glancelab.features.descriptors import describe
lazy from glancelab.features.filter_bank import filter_responses, texton_filters
lazy from glancelab.features.fisher import fisher_vector
lazy from glancelab.features.gabor import gabor_filters
lazy from glancelab.features.histograms import word_histogram
lazy from glancelab.features.hog import hog_blocks
lazy from glancelab.features.mixture import Mixture, learn_mixture
lazy from glancelab.features.saliency import kadir_brady
lazy from glancelab.features.samplers import sample_regions
lazy from glancelab.features.sift import dense_sift

__all__ = [
    "Codebook",
    "Mixture",
    "VocabularyTree",
    "dense_sift",
    "describe",
    "filter_responses",
    "find_parts",
    "fisher_vector",
    "gabor_filters",
    "hog_blocks",
    "kadir_brady",
    "learn_codebook",
    "learn_mixture",
    "learn_tree",
    "sample_regions",
    "texton_filters",
    "word_histogram",
]
