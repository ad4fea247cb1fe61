import pytest

from everlearn.domain.edits import Correct, DeleteExamples, RemoveTask, RenameLabels, Teach
from everlearn.domain.errors import BadInput, Conflict, NotFound, TooLarge
from everlearn.domain.limits import Limits
from everlearn.domain.plan import Example, Expert, Lesson
from everlearn.learning.edits import apply_edit
from everlearn.learning.shelf import read_course, store_examples

CAT, DOG, FOX = (Example(media=name, target=name) for name in ("cat", "dog", "fox"))
HELD_OUT = Example(media="another cat", target="cat", split="test")


@pytest.fixture
def lesson(blobs):
    return lambda task, *examples, **fields: Lesson(
        task=task, examples=store_examples(blobs, examples), **fields
    )


@pytest.fixture
def edit(blobs):
    def apply(edit, plan, *uploaded):
        return apply_edit(edit, tuple(plan), lambda *_: uploaded, blobs, Limits())

    return apply


def teach(task, mode="new", **options):
    return Teach(task=task, upload="", mode=mode, options=options)


def test_an_append_adds_a_lesson_and_a_replacement_drops_the_earlier_ones(edit, lesson):
    first, other, more = lesson("pets", CAT), lesson("wild", FOX), lesson("pets", DOG)
    appended = edit(teach("pets", "append"), [first, other], more)
    assert appended.plan == (first, other, more)
    assert appended.change.summary == "Appended 1 example to pets"
    assert edit(teach("pets", "replace"), appended.plan, more).plan == (other, more)


def test_a_split_upload_may_append_to_some_tasks_and_start_others(edit, lesson):
    old, uploaded = lesson("log-a", CAT), (lesson("log-a", DOG), lesson("log-b", FOX))
    edited = edit(teach("log", "append", split_by="week"), [old], *uploaded)
    assert (edited.plan, edited.taught) == ((old, *uploaded), ("log-a", "log-b"))
    with pytest.raises(Conflict, match="log-a"):
        edit(teach("log", split_by="week"), [old], *uploaded)


@pytest.mark.parametrize(
    ("work", "error", "cause"),
    [
        (teach("pets"), Conflict, "mode=append"),
        (teach("gone", "append"), NotFound, "no task 'gone'"),
        (teach("gone", "replace"), NotFound, "no task 'gone'"),
        (RemoveTask(task="gone"), NotFound, "Its tasks are 'pets'"),
        (RenameLabels(task="pets", labels={"cow": "ox"}), NotFound, "no label 'cow'"),
        (RenameLabels(task="pets", labels={"cat": " "}), BadInput, "cannot be empty"),
        (RenameLabels(task="pets", labels={"cat": "x" * 201}), TooLarge, "label"),
        (RenameLabels(task="pets", labels={}), BadInput, "No label"),
        (Correct(task="pets", targets={FOX.id: "cat"}), NotFound, FOX.id),
        (DeleteExamples(task="pets", ids=()), BadInput, "No example"),
        (DeleteExamples(task="pets", ids=(CAT.id, DOG.id)), BadInput, "Remove the task"),
    ],
)
def test_an_edit_that_does_not_apply_says_why(edit, lesson, work, error, cause):
    with pytest.raises(error, match=cause):
        edit(work, [lesson("pets", CAT, DOG, HELD_OUT)])


def test_a_task_with_nothing_to_train_on_is_refused(edit, lesson):
    with pytest.raises(BadInput, match="only held-out"):
        edit(teach("pets"), [], lesson("pets", HELD_OUT))


def test_a_correction_changes_the_target_and_never_the_side(edit, lesson, blobs):
    work = Correct(task="pets", targets={HELD_OUT.id: "dog", DOG.id: " fox\n"})
    pets = read_course(blobs, edit(work, [lesson("pets", CAT, DOG, HELD_OUT)]).plan).tasks["pets"]
    assert pets.train == [CAT, DOG.replace(target="fox")]
    assert pets.test == [HELD_OUT.replace(target="dog")]


def test_a_corrected_answer_overrules_the_annotators_and_must_be_a_choice(edit, lesson, blobs):
    row = Example(media="a", question="?", target="x", answers=("x", "x"), choices=("x", "y"))
    plan = edit(Correct(task="quiz", targets={row.id: "y"}), [lesson("quiz", row)]).plan
    assert read_course(blobs, plan).tasks["quiz"].train == [row.replace(target="y", answers=())]
    with pytest.raises(BadInput, match="not a choice"):
        edit(Correct(task="quiz", targets={row.id: "z"}), plan)


def test_a_merge_gives_the_plan_that_was_uploaded_that_way(edit, lesson):
    expert, other = Expert(weights="w", labels=("fox", "dog")), lesson("wild", FOX)
    described = {"dog": "barks", "fox": "red"}
    plan = [lesson("pets", DOG, FOX, descriptions=described), other, lesson("pets", expert=expert)]
    edited = edit(RenameLabels(task="pets", labels={"fox": "dog"}), plan)
    assert edited.plan == (
        lesson("pets", DOG, FOX.replace(target="dog"), descriptions={"dog": "barks"}),
        other,
        lesson("pets", expert=expert.replace(labels=("dog", "dog"))),
    )
    assert edited.change.summary == "Merged fox → dog in pets"


def test_two_labels_can_swap_names(edit, lesson):
    swap = RenameLabels(task="pets", labels={"cat": "dog", "dog": "cat"})
    edited = edit(swap, [lesson("pets", CAT, DOG, descriptions={"cat": "barks"})])
    swapped = CAT.replace(target="dog"), DOG.replace(target="cat")
    assert edited.plan == (lesson("pets", *swapped, descriptions={"dog": "barks"}),)


def test_a_deleted_example_leaves_every_lesson_but_the_prompt_stays(edit, lesson):
    plan = [lesson("pets", CAT, prompt="my {}"), lesson("pets", CAT.replace(target="dog"), DOG)]
    edited = edit(DeleteExamples(task="pets", ids=(CAT.id,)), plan)
    assert edited.plan == (lesson("pets", DOG, prompt="my {}"),)
