"""The figures of the retrieval study."""

import numpy as np
import pandas as pd

from glancelab.data.directories import gather_images
from glancelab.report.evaluation import embed_thumbnail
from glancelab.report.page import Block, Gallery, Section


def make_query_sections(results: pd.DataFrame, rank: int) -> list[Section]:
    """Show the six queries of `results` whose match at `rank`, from 1, has the lowest score."""
    scores = [matches[:rank][-1]["score"] for matches in results["matches"]]
    blocks: list[Block] = []
    for row in np.argsort(scores)[:6]:
        thumbnails = []
        for match in results["matches"][row][:5]:
            caption = "verified" if match["verified"] else "not verified"
            thumbnails.append(embed_thumbnail(gather_images(match["image"])[0], caption, 170))
        blocks.append(Gallery(thumbnails))
    return [Section("The hardest queries, each followed by its matches", blocks)]
