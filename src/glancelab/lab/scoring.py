"""Scoring typed descriptions, blind to the duration and to whether the image matches the text."""

import hashlib
import json
from http import HTTPStatus
from typing import Annotated

from fastapi import HTTPException
from pydantic import BaseModel, Field

from glancelab.experiments.paradigms.gist import Gist, add_ancestors, make_score_row
from glancelab.lab.sessions import Lab
from glancelab.lab.store import JsonObject, Row, encode_json

AttributeList = Annotated[list[str], Field(max_length=10_000)]
ItemId = Annotated[str, Field(max_length=100)]


class ScoreRequest(BaseModel):
    """A scorer's name, optionally their marks on an `item`, and optionally the item to `show`."""

    scorer: Annotated[str, Field(min_length=1, max_length=60)]
    item: ItemId | None = None
    described: AttributeList = []
    accurate: AttributeList = []
    show: ItemId | None = None


class Scoring:
    """The descriptions of a `gist` experiment, and the scorers' marks on them.

    An item's `key` is its value in the column `scores.item`. Scorers get only a hash of it.
    """

    def __init__(self, lab: Lab, gist: Gist) -> None:
        self._lab = lab
        self._gist = gist
        self._store = lab.store
        # By participant number and count of valid trials.
        self._cached_items: dict[tuple[int, int], dict[str, Row]] = {}

    def _make_items(self, number: int) -> dict[str, Row]:
        descriptions = {
            f"{number}:{index}": row
            for _, index, row in self._store.iterate_rows(number)
            if row["phase"] == "test" and not row["voided"]
        }
        return self._gist.make_scoring_items(descriptions)

    def _get_items(self) -> dict[str, Row]:
        """Return all items by key. Only participants with new answers are read again."""
        cached_items = self._cached_items
        states = [(row["number"], row["trials"]) for row in self._store.list_participants()]
        self._cached_items = {
            state: cached_items.get(state) or self._make_items(state[0]) for state in states
        }
        return {key: item for items in self._cached_items.values() for key, item in items.items()}

    def get_progress(self) -> JsonObject:
        """Return the number of items, and how many each scorer has scored."""
        query = "SELECT scorer, count(*) FROM scores GROUP BY scorer"
        scored_counts = dict(self._store.db.execute(query))
        scorers = [
            {"pseudonym": f"s{number}", "name": name, "scored_count": scored_counts.get(name, 0)}
            for number, name in enumerate(self._store.get_meta("scorers") or [], 1)
        ]
        return {"item_count": len(self._get_items()), "scorers": scorers}

    def _store_score(self, scorer: str, key: str, item: Row, request: ScoreRequest) -> None:
        if not set(request.accurate) <= set(request.described) <= set(self._gist.attributes):
            raise HTTPException(
                HTTPStatus.UNPROCESSABLE_CONTENT, "These marks do not fit the attributes."
            )
        store = self._store
        with store.begin_transaction():
            scorers = store.get_meta("scorers") or []
            if scorer not in scorers:
                scorers.append(scorer)
                store.set_meta("scorers", scorers)
            pseudonym = f"s{scorers.index(scorer) + 1}"
            described = add_ancestors(request.described)
            row = make_score_row(item, pseudonym, described, request.accurate)
            participant_number = int(key.split(":")[0])
            # An update retains the rowid, which is the order in which the scorer goes back.
            store.db.execute(
                "INSERT INTO scores VALUES (?, ?, ?, ?) "
                "ON CONFLICT DO UPDATE SET row = excluded.row",
                (participant_number, scorer, key, encode_json(row)),
            )

    def _get_marks(self, scorer: str, key: str) -> JsonObject:
        query = "SELECT row FROM scores WHERE scorer = ? AND item = ?"
        records = self._store.db.execute(query, (scorer, key)).fetchall()
        row = json.loads(records[0]["row"]) if records else {}
        return {
            column: row[column].split(";") if row.get(column) else []
            for column in ("described", "accurate")
        }

    def submit_score(self, request: ScoreRequest) -> JsonObject:
        """Store the marks in `request`, if any. Return the item `show`, or the next unscored one.

        The result has the form of `ScoringItem` in player/types.d.ts.
        """
        scorer = " ".join(request.scorer.casefold().split())
        items = self._get_items()
        # Hashes hide which items are mismatched, and sort in a different order for each scorer.
        prefix = f"{self._lab.researcher_token} {scorer}"
        hashes = {key: hashlib.sha256(f"{prefix} {key}".encode()).hexdigest()[:24] for key in items}
        keys_by_hash = {digest: key for key, digest in hashes.items()}
        if request.item in keys_by_hash:
            key = keys_by_hash[request.item]
            self._store_score(scorer, key, items[key], request)
        query = "SELECT item FROM scores WHERE scorer = ? ORDER BY rowid"
        scored_keys = [key for (key,) in self._store.db.execute(query, (scorer,)) if key in hashes]
        scored_hashes = [hashes[key] for key in scored_keys]
        remaining_hashes = keys_by_hash.keys() - scored_hashes
        shown_hash = min(remaining_hashes, default=None)
        earlier_hashes = scored_hashes
        if request.show in scored_hashes:
            shown_hash = request.show
            earlier_hashes = scored_hashes[: scored_hashes.index(request.show)]
        progress = {"left": len(remaining_hashes), "previous": next(reversed(earlier_hashes), None)}
        if shown_hash is None:
            return progress
        key = keys_by_hash[shown_hash]
        photos = self._gist.photos
        drawing = photos.make_drawing(photos.names.index(items[key]["scored_image"]))
        return {
            **progress,
            "item": shown_hash,
            "is_scored": shown_hash not in remaining_hashes,
            "text": items[key]["response"],
            "image": self._lab.stimuli.get_image_url(drawing),
            "attributes": self._gist.attributes,
            **self._get_marks(scorer, key),
        }
