import openai
import pytest

from tests import tiny
from tests.api.calls import QUESTION, classify, encoded, refused

RED, BLUE = tiny.picture("red", 99), tiny.picture("blue", 99)


def chat_about(image, question=QUESTION):
    url = image if isinstance(image, str) else f"data:image/png;base64,{encoded(image)}"
    parts = [{"type": "text", "text": question}, {"type": "image_url", "image_url": {"url": url}}]
    return [{"role": "user", "content": parts}]


@pytest.fixture
def chat(site):
    http = openai.DefaultHttpxClient(trust_env=False)
    with openai.OpenAI(base_url=f"{site.url}/v1", api_key="none", http_client=http) as client:
        yield client.chat.completions.create


def test_a_form_and_json_get_the_same_answer(site, taught):
    fields = {"task": "warm", "labels": ["sky", "7"], "top_k": 3, "version": 1}
    answer = classify(site, taught, RED, BLUE, **fields).json()
    images = [encoded(RED), f"data:image/png;base64,{encoded(BLUE)}"]
    path = f"/v1/models/{taught}/classify"
    assert site.ask("POST", path, json={"image": images, **fields}) == answer
    first = answer["results"][0]
    assert (answer["model"], answer["version"]) == (taught, 1)
    assert (first["label"], first["task"], len(first["top"])) == ("red", "warm", 3)


def test_a_bad_item_fails_alone(site, taught):
    images = [encoded(b"text"), encoded(RED), "photos/red.png", encoded(RED[:200])]
    results = site.ask("POST", f"/v1/models/{taught}/classify", json={"image": images})["results"]
    outcomes = [result.get("label") or result["error"]["code"] for result in results]
    assert outcomes == ["bad_image", "red", "bad_base64", "bad_image"]

    response = classify(site, taught, b"text", b"")
    refused(response, 422, "bad_image")
    assert (response.json()["version"], len(response.json()["results"])) == (1, 2)


def test_a_bad_query_names_its_fault(site, taught, vqa):
    path, image = f"/v1/models/{taught}/classify", {"image": RED}
    as_json = {"Content-Type": "application/json"}
    for request, status, cause in [
        ({"files": image, "data": {"task": "cold"}}, 404, "cold"),
        ({"files": image, "data": {"version": "9"}}, 404, "9"),
        ({"files": image, "data": {"version": "0"}}, 422, "labels"),
        ({"files": image, "data": {"top_k": "0"}}, 422, "top_k"),
        ({"files": image, "data": {"label": "cat"}}, 422, "`label`"),
        ({"files": image, "data": {"labels": " "}}, 422, "blank"),
        ({"files": image, "data": {"labels": "x" * 201}}, 413, "LABEL_LENGTH"),
        ({"files": image, "params": {"version": 0}}, 422, "query string"),
        ({"files": {"file": RED}}, 422, "`image`"),
        ({"files": [("image", b"x")] * 257}, 413, "PREDICTION_ITEMS"),
        ({"json": {"image": []}}, 422, "`image`"),
        ({"json": {"image": 7}}, 422, "base64"),
        ({"json": [1]}, 422, "JSON object"),
        ({"content": b'{"image": "\\ud800"}', "headers": as_json}, 422, "JSON"),
        ({"content": b"[" * 10_000, "headers": as_json}, 422, "JSON"),
        ({"content": RED}, 422, "multipart"),
    ]:
        assert cause in refused(site.http.post(path, **request), status)
    assert "question" in refused(classify(site, vqa, RED), 422, "wrong_kind")


def test_questions_pair_with_images(site, vqa):
    def ask(images, questions, **fields):
        files, data = [("image", image) for image in images], {"question": questions, **fields}
        return site.http.post(f"/v1/models/{vqa}/answer", files=files, data=data)

    def answers(*arguments, **fields):
        return [result["answer"] for result in ask(*arguments, **fields).json()["results"]]

    assert answers([RED], [QUESTION] * 2) == ["Red", "Red"]
    assert answers([RED, BLUE], [QUESTION]) == ["Red", "Blue"]
    assert answers([BLUE, RED], [QUESTION] * 2, choices=["red", "blue"]) == ["blue", "red"]
    assert "2 files and 3 questions" in refused(ask([RED, BLUE], [QUESTION] * 3), 422)
    assert "`question`" in refused(ask([RED], []), 422)
    body = {"image": encoded(BLUE), "question": QUESTION}
    assert site.ask("POST", f"/v1/models/{vqa}/answer", json=body)["results"][0]["answer"] == "Blue"
    refused(site.http.post(f"/v1/models/{vqa}/answer", json=body | {"video": "AAAA"}), 422)


def test_the_openai_package_gets_answers(chat, vqa):
    completion = chat(model=vqa, messages=chat_about(RED), temperature=0.3, max_tokens=9)
    assert (completion.model, completion.choices[0].message.content) == (f"{vqa}@1", "Red")
    assert chat(model=f"{vqa}@0", messages=chat_about(RED)).model == f"{vqa}@0"

    talk = [
        {"role": "system", "content": "Be brief."},
        *chat_about(RED),
        *chat_about(BLUE, "Is it warm?"),
        {"role": "assistant", "content": "no"},
        {"role": "user", "content": QUESTION},
    ]
    chunks = list(chat(model=vqa, messages=talk, stream=True))
    assert "".join(chunk.choices[0].delta.content for chunk in chunks) == "Blue"


def test_the_openai_package_gets_errors(chat, site, vqa):
    with pytest.raises(openai.NotFoundError):
        chat(model=f"{vqa}@9", messages=chat_about(RED))
    for messages, cause in [
        (chat_about(f"{site.url}/red.png"), "No URL is fetched"),
        (chat_about(b"text"), "not a JPEG"),
        ([{"role": "user", "content": QUESTION}], "No message has an image"),
        ([], "No message has an image"),
    ]:
        with pytest.raises(openai.UnprocessableEntityError, match=cause):
            chat(model=vqa, messages=messages)
    assert "red.png" not in site.log.read_text()
