"""A judge sees the images in its material, and no provider is made to fetch one."""

import pytest
from broker_support import granted
from mock_providers import IMAGE, IMAGE_URL

JUDGE = 'judge(instructions="Does {{ outputs }} fit {{ inputs }}?", feedback_value_type="bool")'
TRACE_JUDGE = 'judge(instructions="Is all well in {{ trace }}?", feedback_value_type="bool")'
PART = {"type": "image_url", "image_url": {"url": IMAGE_URL}}
APP = """
import mlflow

@mlflow.trace
def look(picture):
    return "A dot."
"""


def assert_seen_once(model):
    text, *images = model.requests[-1].last
    assert images == [PART] and "[attached image 1]" in text["text"] and IMAGE not in text["text"]


@pytest.mark.parametrize(
    "picture",
    [
        IMAGE_URL,
        f"Here: ![dot]({IMAGE_URL}) and again {IMAGE_URL}",
        [{"role": "user", "content": [PART]}],
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": IMAGE}},
        {"inline_data": {"mime_type": "image/png", "data": IMAGE}},
    ],
    ids=["url", "markdown", "openai", "anthropic", "gemini"],
)
def test_an_image_in_a_row_is_shown_as_an_image(scorebox, model, picture):
    scorebox("run", scorebox.write("d.jsonl", [{"inputs": {"picture": picture}, "outputs": "A dot."}]), "-s", JUDGE)
    assert_seen_once(model)


def test_what_only_looks_like_one_stays_text(scorebox, model):
    texts = ["data:image/png;base64,", f"data:image/png;base64,{IMAGE[:-3]}", "https://example.com/a.png", "dátá"]
    scorebox("run", scorebox.write("d.jsonl", [{"inputs": {"data": texts}, "outputs": "data"}]), "-s", JUDGE)
    assert all(text in model.requests[0].last for text in texts[:3])


def test_a_plugin_cannot_name_an_address_as_an_image(scorebox, model):
    part = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    messages = [{"role": "user", "content": [part]}, {"role": "user", "images": [part["image_url"]["url"]]}]
    replies = granted(scorebox, "openai:/m", "chat", [{"messages": [message]} for message in messages])
    assert all("`data:` URL" in reply["message"] for reply in replies) and model.requests == []


def test_an_attachment_of_a_trace_in_mlflow_is_shown(scorebox, model, tracking):
    import mlflow

    with mlflow.start_span("look") as span:
        span.set_inputs({"messages": [{"role": "user", "content": [PART]}]})
        span.set_outputs("A dot.")
    mlflow.flush_trace_async_logging()
    assert "mlflow-attachment://" in str(tracking.traces()[0].data.spans[0].inputs)
    scorebox("run", "mlflow:/traces", "-s", TRACE_JUDGE, "--no-mlflow")
    assert_seen_once(model)


def test_an_image_that_a_traced_app_was_given_is_shown(scorebox, model):
    scorebox.write("app.py", APP)
    data = scorebox.write("d.jsonl", [{"inputs": {"picture": IMAGE_URL}}])
    scorebox("run", data, "--predict", 'python(call="app:look")', "-s", TRACE_JUDGE)
    assert_seen_once(model)
