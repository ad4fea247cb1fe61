"""The public VQA sets' own files, rewritten as plain rows of image, question and answer."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from everlearn.datasets.columns import plain
from everlearn.datasets.names import split_mentioned
from everlearn.datasets.rows import Notes
from everlearn.datasets.tables import Table


def as_plain_rows(tables: list[Table], notes: Notes) -> list[Table]:
    """VizWiz and VQA-RAD are plain already."""
    return [
        _turns(table, notes) if "conversations" in table.columns else _numbered_choices(table)
        for table in _joined(tables, notes)
    ]


def _joined(tables: list[Table], notes: Notes) -> list[Table]:
    """VQAv2 keeps its questions and its answers in two files."""
    numbered = [table for table in tables if "question_id" in table.columns]
    answering = [table for table in numbered if "question" not in table.columns]
    asking = [table for table in numbered if "question" in table.columns]
    if not asking or not answering:
        return tables

    def key(table: Table, record: dict[str, Any]) -> tuple[str | None, str]:
        return split_mentioned(table.file.rpartition("/")[2]), str(record.get("question_id"))

    answers = {key(t, record): (t, n, record) for t in answering for n, record in t.rows}
    for table in asking:
        for _, record in table.rows:
            if match := answers.pop(key(table, record), None):
                record |= match[2] | record
                table.columns |= match[0].columns
    for table, number, _ in answers.values():
        notes.skip(table.source(number), "No question has its question_id.")
    joined = set(answering)
    return [table for table in tables if table not in joined]


def _turns(table: Table, notes: Notes) -> Table:
    """LLaVA: each question of a conversation, with its reply, is a row."""
    turns = replace(table, columns={}, rows=[])
    for number, record in table.rows:
        pairs = list(_exchanges(record.pop("conversations", None)))
        if not pairs:
            notes.skip(table.source(number), "Its conversation has no question with a reply.")
        for question, answer in pairs:
            turns.add(number, {"image": None, **record, "question": question, "answer": answer})
    return turns


def _exchanges(conversation: Any) -> Iterator[tuple[str, Any]]:
    question = None
    for turn in conversation if isinstance(conversation, list) else ():
        speaker = turn.get("from", turn.get("role")) if isinstance(turn, dict) else None
        said = speaker and turn.get("value", turn.get("content"))
        if speaker in ("human", "user") and isinstance(said, str):
            question = re.sub("<image>|<video>", "", said)
        elif speaker in ("gpt", "assistant") and question is not None:
            yield question, said
            question = None


def _numbered_choices(table: Table) -> Table:
    """NExT-QA: the choices are a0 to a4, and the answer is the number of one."""
    choices = sorted((c for c in table.columns if re.fullmatch(r"a\d", plain(c))), key=plain)
    if len(choices) > 1 and plain(choices[0]) == "a0":
        table.columns["choices"] = None
        table.numbered_answers = True
        for _, record in table.rows:
            record["choices"] = [record.pop(column, None) for column in choices]
    return table
